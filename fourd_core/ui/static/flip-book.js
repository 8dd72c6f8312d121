/** The pages of a GLB written by `write_flip_book`: for each frame, its arrays and its lowest point. */
async function loadFlipBook(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`The result could not be loaded (${response.status}); make it again.`);
  const file = await response.arrayBuffer();
  const jsonLength = new DataView(file).getUint32(12, true);
  const gltf = JSON.parse(new TextDecoder().decode(new Uint8Array(file, 20, jsonLength)));
  const types = { 5123: Uint16Array, 5125: Uint32Array, 5126: Float32Array };

  const array = (index) => {
    const { bufferView, componentType } = gltf.accessors[index];
    const { byteOffset, byteLength } = gltf.bufferViews[bufferView];
    const Type = types[componentType];
    return new Type(file, 28 + jsonLength + byteOffset, byteLength / Type.BYTES_PER_ELEMENT);
  };
  return gltf.meshes.map(({ primitives: [{ attributes, indices }] }) => ({
    positions: array(attributes.POSITION),
    normals: array(attributes.NORMAL),
    colors: array(attributes.COLOR_0),
    indices: array(indices),
    bottom: gltf.accessors[attributes.POSITION].min[1],
  }));
}
