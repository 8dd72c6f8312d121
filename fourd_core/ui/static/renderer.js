const VERTEX_SHADER = `#version 300 es
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec3 color;
layout(location = 3) in vec2 uv;
uniform mat3 rotation;
uniform vec3 centre;
uniform float radius, aspect, zoom, ground, depthBias, pointSize;
uniform bool shadow;
out vec3 vNormal, vColor;
out vec2 vUv;
void main() {
  float height = position.y - ground;
  vec3 world = shadow ? vec3(position.x + 0.16 * height, ground, position.z - 0.12 * height) : position;
  vec3 p = rotation * (world - centre) / radius;
  gl_Position = vec4(4.3 * zoom * p.xy / vec2(aspect, 1.0), -p.z - depthBias, 5.6 - p.z);
  gl_PointSize = pointSize;
  vNormal = rotation * normal;
  vColor = color;
  vUv = uv;
}`;

const FRAGMENT_SHADER = `#version 300 es
precision highp float;
in vec3 vNormal, vColor;
in vec2 vUv;
uniform bool clay, textured, roundPoints;
uniform vec4 flatColor;
uniform sampler2D atlas;
out vec4 fragColor;
void main() {
  if (roundPoints && length(gl_PointCoord - 0.5) > 0.5) discard;
  vec3 n = normalize(vNormal);
  float diffuse = max(dot(n, normalize(vec3(-0.45, 0.7, 0.6))), 0.0);
  float ambient = 0.55 + 0.25 * n.y + 0.25 * n.z;
  float rim = pow(1.0 - max(n.z, 0.0), 3.0) * max(n.x, 0.0);
  vec3 albedo = clay ? vec3(0.5, 0.46, 0.42) : textured ? pow(texture(atlas, vUv).rgb, vec3(2.2)) : vColor;
  vec3 lit = albedo * (0.75 * diffuse + 0.6 * ambient + 0.3 * rim) + 0.015 * diffuse;
  fragColor = flatColor.a > 0.0 ? flatColor : vec4(pow(lit, vec3(1.0 / 2.2)), 1.0);
}`;

const FLAT_COLORS = {
  none: [0, 0, 0, 0], shadow: [0.02, 0.03, 0.06, 0.16], wire: [0.2, 0.22, 0.4, 1], bone: [0.26, 0.22, 0.79, 1], joint: [0.98, 0.45, 0.09, 1],
  grid: [0.6, 0.64, 0.73, 1], camera: [0.4, 0.44, 0.53, 1], path: [0.39, 0.4, 0.95, 1], left: [0.05, 0.65, 0.91, 1], right: [0.98, 0.45, 0.09, 1],
};

/** Draws one mesh at a time, over its shadow. */
class Renderer {
  constructor(canvas) {
    const gl = (this.gl = canvas.getContext("webgl2", { preserveDrawingBuffer: true }));
    if (!gl) throw new Error("This browser has no WebGL 2, so download the result to see it.");
    this.program = gl.createProgram();
    for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    gl.useProgram(this.program);
    this.buffers = [[3, gl.FLOAT], [3, gl.FLOAT], [4, gl.UNSIGNED_SHORT], [2, gl.FLOAT]].map(([size, type], location) => {
      const buffer = gl.createBuffer();
      gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
      gl.vertexAttribPointer(location, size, type, true, 0, 0);
      return buffer;
    });
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
    gl.enable(gl.DEPTH_TEST);
  }

  /**
   * `view` has `azimuth` and `elevation` in radians, `zoom`, `ground`, and `surface`: colour, clay, wireframe or skeleton.
   * It shows the subject frame unless it has a `centre` and a `radius`. Any `lines` and `triangles`, which are lists of
   * corners by their colour's name, are drawn under the mesh.
   */
  draw(mesh, view) {
    const { gl } = this;
    const [width, height] = [gl.canvas.clientWidth, gl.canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (!width) return; // Its tab is hidden.
    if (gl.canvas.width !== width || gl.canvas.height !== height) Object.assign(gl.canvas, { width, height });
    gl.viewport(0, 0, width, height);
    if (mesh.texture && mesh.texture !== this.texture) {
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, (this.texture = mesh.texture));
    }

    const [sa, ca, se, ce] = [view.azimuth, view.elevation].flatMap((angle) => [Math.sin(angle), Math.cos(angle)]);
    gl.uniformMatrix3fv(this.uniformLocation("rotation"), true, [ca, 0, -sa, -sa * se, ce, -ca * se, sa * ce, se, ca * ce]);
    this.setUniforms({ zoom: view.zoom, ground: view.ground, clay: view.surface !== "colour", textured: Boolean(mesh.texture) });
    this.setUniforms({ radius: view.radius ?? 1, aspect: width / height });
    gl.uniform3fv(this.uniformLocation("centre"), view.centre ?? [0, 0, 0]);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    this.upload([mesh.positions, mesh.normals, mesh.colors, mesh.uv]);
    this.drawElements(gl.TRIANGLES, mesh.indices, "shadow");
    for (const [mode, shapes] of [[gl.LINES, view.lines], [gl.TRIANGLES, view.triangles]]) {
      for (const [color, corners] of Object.entries(shapes ?? {})) this.drawOver(mode, Float32Array.from(corners), color);
    }
    gl.clear(gl.DEPTH_BUFFER_BIT);
    if (view.lines || view.triangles) this.upload([mesh.positions, mesh.normals, mesh.colors, mesh.uv]);
    this.drawElements(gl.TRIANGLES, mesh.indices, "none");
    if (view.surface === "wireframe") this.drawElements(gl.LINES, edges(mesh.indices), "wire");
    if (view.surface === "skeleton") this.drawSkeleton(mesh.bones, height);
  }

  /** Over the mesh. WebGL's lines are one pixel wide, so a bone is a row of dots. */
  drawSkeleton(bones, side) {
    const { gl } = this;
    const DOTS = 60;
    const dots = Float32Array.from({ length: (bones.length / 2) * DOTS }, (_, i) => {
      const [start, fraction] = [6 * Math.floor(i / 3 / DOTS) + (i % 3), (Math.floor(i / 3) % DOTS) / DOTS];
      return bones[start] + fraction * (bones[start + 3] - bones[start]);
    });
    for (const [points, flatColor, size] of [[dots, "bone", side / 150], [bones, "joint", side / 65]]) {
      this.setUniforms({ pointSize: size });
      this.drawOver(gl.POINTS, points, flatColor);
    }
  }

  drawOver(mode, corners, flatColor) {
    this.gl.clear(this.gl.DEPTH_BUFFER_BIT);
    this.upload([corners]);
    this.drawElements(mode, Uint32Array.from({ length: corners.length / 3 }, (_, i) => i), flatColor);
  }

  drawElements(mode, indices, flatColor) {
    const { gl } = this;
    this.setUniforms({ shadow: flatColor === "shadow", roundPoints: mode === gl.POINTS, depthBias: mode === gl.LINES ? 0.006 : 0 });
    gl.uniform4fv(this.uniformLocation("flatColor"), FLAT_COLORS[flatColor]);
    gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, indices, gl.DYNAMIC_DRAW);
    gl.drawElements(mode, indices.length, indices.BYTES_PER_ELEMENT === 2 ? gl.UNSIGNED_SHORT : gl.UNSIGNED_INT, 0);
  }

  upload(arrays) {
    const { gl } = this;
    this.buffers.forEach((buffer, location) => {
      if (!arrays[location]) return gl.disableVertexAttribArray(location);
      gl.enableVertexAttribArray(location);
      gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
      gl.bufferData(gl.ARRAY_BUFFER, arrays[location], gl.DYNAMIC_DRAW);
    });
  }

  setUniforms(uniforms) {
    for (const [name, value] of Object.entries(uniforms)) this.gl.uniform1f(this.uniformLocation(name), Number(value));
  }

  uniformLocation(name) {
    return this.gl.getUniformLocation(this.program, name);
  }
}

function edges(indices) {
  const corner = (i) => indices[3 * Math.floor(i / 6) + [0, 1, 1, 2, 2, 0][i % 6]];
  return indices.constructor.from({ length: 2 * indices.length }, (_, i) => corner(i));
}
