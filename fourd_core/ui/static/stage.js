const VERTEX_SHADER = `#version 300 es
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec3 color;
uniform mat3 turn;
uniform float zoom, ground;
uniform bool shadow;
out vec3 vNormal, vColor;
void main() {
  float height = position.y - ground;
  vec3 p = turn * (shadow ? vec3(position.x + 0.16 * height, ground, position.z - 0.12 * height) : position);
  gl_Position = vec4(4.3 * zoom * p.xy, -p.z, 5.6 - p.z);
  vNormal = turn * normal;
  vColor = color;
}`;

const FRAGMENT_SHADER = `#version 300 es
precision highp float;
in vec3 vNormal, vColor;
uniform bool shadow, clay;
out vec4 pixel;
void main() {
  vec3 n = normalize(vNormal);
  float sun = max(dot(n, normalize(vec3(-0.45, 0.7, 0.6))), 0.0);
  float sky = 0.55 + 0.25 * n.y + 0.25 * n.z;
  float rim = pow(1.0 - max(n.z, 0.0), 3.0) * max(n.x, 0.0);
  vec3 lit = (clay ? vec3(0.5, 0.46, 0.42) : vColor) * (0.75 * sun + 0.6 * sky + 0.3 * rim) + 0.015 * sun;
  pixel = shadow ? vec4(0.02, 0.03, 0.06, 0.16) : vec4(pow(lit, vec3(1.0 / 2.2)), 1.0);
}`;

/** Draws one mesh at a time, in the subject frame, over its shadow. */
class Stage {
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
    this.buffers = [[3, gl.FLOAT], [3, gl.FLOAT], [4, gl.UNSIGNED_SHORT]].map(([size, type], location) => {
      const buffer = gl.createBuffer();
      gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, size, type, true, 0, 0);
      return buffer;
    });
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
  }

  /** `view` has `azimuth` and `elevation` in radians, `zoom`, `ground` and `clay`. */
  draw(page, view) {
    const { gl } = this;
    const side = Math.round(gl.canvas.clientWidth * devicePixelRatio);
    if (gl.canvas.width !== side) gl.canvas.width = gl.canvas.height = side;
    gl.viewport(0, 0, side, side);
    if (page !== this.page) this.upload(page);

    const at = (name) => gl.getUniformLocation(this.program, name);
    const [sa, ca, se, ce] = [view.azimuth, view.elevation].flatMap((angle) => [Math.sin(angle), Math.cos(angle)]);
    gl.uniformMatrix3fv(at("turn"), true, [ca, 0, -sa, -sa * se, ce, -ca * se, sa * ce, se, ca * ce]);
    gl.uniform1f(at("zoom"), view.zoom);
    gl.uniform1f(at("ground"), view.ground);
    gl.uniform1i(at("clay"), view.clay);
    gl.clear(gl.COLOR_BUFFER_BIT);
    gl.enable(gl.DEPTH_TEST);
    for (const shadow of [true, false]) {
      gl.clear(gl.DEPTH_BUFFER_BIT);
      gl.uniform1i(at("shadow"), shadow);
      const type = page.indices.BYTES_PER_ELEMENT === 2 ? gl.UNSIGNED_SHORT : gl.UNSIGNED_INT;
      gl.drawElements(gl.TRIANGLES, page.indices.length, type, 0);
    }
  }

  upload(page) {
    const { gl } = this;
    [page.positions, page.normals, page.colors].forEach((array, location) => {
      gl.bindBuffer(gl.ARRAY_BUFFER, this.buffers[location]);
      gl.bufferData(gl.ARRAY_BUFFER, array, gl.DYNAMIC_DRAW);
    });
    gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, page.indices, gl.DYNAMIC_DRAW);
    this.page = page;
  }
}
