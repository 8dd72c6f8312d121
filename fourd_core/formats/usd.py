"""The asset as a USDZ package with a UsdSkel rig. It needs the `usd` extra."""

import errno
import tempfile
import zipfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from fourd_core.errors import InputError
from fourd_core.formats.gltf_writer import MATT
from fourd_core.formats.images import jpeg
from fourd_core.geometry.rotations import affine, continuous
from fourd_core.skeleton.asset import RiggedAsset

TEXTURE = "texture.jpg"


def has_usd() -> bool:
    return find_spec("pxr") is not None


def write_usdz(path: Path, asset: RiggedAsset) -> None:
    if not has_usd():
        raise InputError(f"Writing {path.name} needs the USD library: run `pip install usd-core`.")
    from pxr import Tf, Usd, UsdGeom, UsdSkel, UsdUtils

    times = asset.motion.times
    rate = round(1 / float(np.median(np.diff(times))), 3) if len(times) > 1 else 24.0
    codes = (times * rate).round(2).tolist()
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.y)
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    stage.SetTimeCodesPerSecond(rate)
    stage.SetFramesPerSecond(rate)
    stage.SetStartTimeCode(codes[0])
    stage.SetEndTimeCode(codes[-1])
    stage.SetDefaultPrim(UsdSkel.Root.Define(stage, "/subject").GetPrim())
    _add_mesh(stage, asset, _add_skeleton(stage, asset, codes), _add_material(stage))

    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, TEXTURE).write_bytes(jpeg(asset.mesh.textures[0].image))
        layer, package = Path(scratch, "subject.usdc"), Path(scratch, "subject.usdz")
        # USD reports only some failed writes, so the package itself is checked.
        with suppress(Tf.ErrorException):
            stage.GetRootLayer().Export(str(layer))
            UsdUtils.CreateNewUsdzPackage(str(layer), str(package))
        if not zipfile.is_zipfile(package):
            raise OSError(errno.EIO, f"the temporary folder {Path(scratch).parent} may be full")
        path.write_bytes(package.read_bytes())


def _add_skeleton(stage: Any, asset: RiggedAsset, codes: list[float]) -> Any:
    from pxr import UsdSkel, Vt

    def translation_matrices(vectors: np.ndarray) -> Any:
        return Vt.Matrix4dArray.FromNumpy(affine(np.eye(3), vectors).mT.copy())

    paths: list[str] = []
    for name, parent in zip(asset.names, asset.parents, strict=True):
        paths.append(f"{paths[parent]}/{name}" if parent >= 0 else name)
    skeleton = UsdSkel.Skeleton.Define(stage, "/subject/skeleton")
    skeleton.CreateJointsAttr(paths)
    skeleton.CreateBindTransformsAttr(translation_matrices(asset.joints))
    skeleton.CreateRestTransformsAttr(translation_matrices(asset.offsets))
    clip = UsdSkel.Animation.Define(stage, "/subject/skeleton/clip")
    clip.CreateJointsAttr(paths)
    clip.CreateScalesAttr([(1, 1, 1)] * len(paths))
    for code, rotations, translations in zip(
        codes, continuous(asset.motion.rotations), asset.motion.translations, strict=True
    ):
        clip.CreateRotationsAttr().Set(Vt.QuatfArray.FromNumpy(rotations), code)
        clip.CreateTranslationsAttr().Set(Vt.Vec3fArray.FromNumpy(translations), code)
    UsdSkel.BindingAPI.Apply(skeleton.GetPrim()).CreateAnimationSourceRel().AddTarget(clip.GetPath())
    return skeleton


def _add_material(stage: Any) -> Any:
    from pxr import Sdf, UsdShade

    def shader(name: str, kind: str) -> Any:
        node = UsdShade.Shader.Define(stage, f"/subject/material/{name}")
        node.CreateIdAttr(kind)
        return node

    types, material = Sdf.ValueTypeNames, UsdShade.Material.Define(stage, "/subject/material")
    uv, image = shader("uv", "UsdPrimvarReader_float2"), shader("image", "UsdUVTexture")
    surface = shader("surface", "UsdPreviewSurface")
    uv.CreateInput("varname", types.String).Set("st")
    image.CreateInput("file", types.Asset).Set(f"./{TEXTURE}")
    image.CreateInput("st", types.Float2).ConnectToSource(uv.CreateOutput("result", types.Float2))
    surface.CreateInput("diffuseColor", types.Color3f).ConnectToSource(image.CreateOutput("rgb", types.Float3))
    surface.CreateInput("roughness", types.Float).Set(MATT["roughnessFactor"])
    material.CreateSurfaceOutput().ConnectToSource(surface.CreateOutput("surface", types.Token))
    return material


def _add_mesh(stage: Any, asset: RiggedAsset, skeleton: Any, material: Any) -> None:
    from pxr import Sdf, UsdGeom, UsdShade, UsdSkel

    mesh, prim = asset.mesh, UsdGeom.Mesh.Define(stage, "/subject/mesh")
    prim.CreatePointsAttr(mesh.vertices)
    prim.CreateExtentAttr(np.ascontiguousarray(mesh.bounds))
    prim.CreateFaceVertexCountsAttr([3] * len(mesh.faces))
    prim.CreateFaceVertexIndicesAttr(mesh.faces.ravel().tolist())
    prim.CreateSubdivisionSchemeAttr(UsdGeom.Tokens.none)
    prim.CreateNormalsAttr(mesh.vertex_normals())
    uv = UsdGeom.PrimvarsAPI(prim).CreatePrimvar("st", Sdf.ValueTypeNames.TexCoord2fArray, UsdGeom.Tokens.faceVarying)
    uv.Set(mesh.textures[0].flipped_uv().reshape(-1, 2))
    UsdShade.MaterialBindingAPI.Apply(prim.GetPrim()).Bind(material)
    skin, influences = UsdSkel.BindingAPI.Apply(prim.GetPrim()), asset.weights.shape[1]
    skin.CreateSkeletonRel().AddTarget(skeleton.GetPath())
    skin.CreateJointIndicesPrimvar(False, influences).Set(asset.influences.ravel().tolist())
    skin.CreateJointWeightsPrimvar(False, influences).Set(asset.weights.ravel().tolist())
