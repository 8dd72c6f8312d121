import pytest
from scipy.spatial import KDTree

from fourd_core.cli.main import main
from fourd_core.formats.weights import read_weights
from fourd_core.rigging.named.mean_face import KIND, MEAN_BODY_FILE
from fourd_core.runtime.hub import shipped


@pytest.mark.slow
def test_a_few_training_people_give_nearly_the_shipped_body(data, tmp_path):
    header, *rows = (data / "people" / "index.csv").read_text().splitlines()
    (people := tmp_path / "people").mkdir()
    (people / "index.csv").write_text("\n".join([header, *rows[::16]]))
    for path in (data / "people").glob("*.glb"):
        (people / path.name).symlink_to(path.resolve())
    main(["train", "body", "--data", str(tmp_path), "--folder", str(tmp_path)])
    ours, theirs = (read_weights(folder / MEAN_BODY_FILE, KIND) for folder in (tmp_path, shipped("weights")))
    assert ours.metadata["people"] == sum(",train" in row for row in rows[::16])
    distances, nearest = KDTree(theirs.tensors["vertices"]).query(ours.tensors["vertices"])
    assert distances.mean() < 0.012
    assert (ours.tensors["weights"] - theirs.tensors["weights"][nearest]).abs().sum(dim=1).mean() < 0.3
