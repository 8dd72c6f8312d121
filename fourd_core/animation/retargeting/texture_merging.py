"""One texture for a mesh that has several, or none, since our own files hold one."""

import math

import cv2
import numpy as np

from fourd_core.geometry.mesh import Mesh, Texture

SIDE = 2048
COLOR_STEP = 6
"""Untextured faces' colours are rounded to this, of 255, so that they share few cells of a palette."""


def with_one_texture(mesh: Mesh) -> Mesh:
    """A tile for each texture, tinted by its faces' mean colour, and one for a palette of the other faces' colours.

    A texture does not repeat within a face.
    """
    colors, plain = mesh.colors_or_clay()[mesh.faces].mean(axis=1), np.ones(len(mesh.faces), bool)
    tiles: dict[object, np.ndarray] = {}
    uv, tile_of = np.zeros((len(mesh.faces), 3, 2)), np.zeros(len(mesh.faces), int)
    for texture in mesh.textures:
        faces = slice(texture.first_face, texture.first_face + len(texture.uv))
        tint = colors[faces].mean(axis=0).round(2)
        if (key := (id(texture.image), *tint)) not in tiles:
            tiles[key] = (texture.image * tint).astype(np.uint8)
        uv[faces] = texture.uv - np.floor(texture.uv.mean(axis=1, keepdims=True))
        tile_of[faces], plain[faces] = list(tiles).index(key), False
    if plain.any():
        palette, cells = np.unique((colors[plain] * 255 / COLOR_STEP).round() * COLOR_STEP, axis=0, return_inverse=True)
        across = math.ceil(math.sqrt(len(palette)))
        tiles["palette"] = (
            np.resize(palette, (across, across, 3)).clip(0, 255).astype(np.uint8).repeat(16, 0).repeat(16, 1)
        )
        uv[plain] = (np.column_stack([cells % across, cells // across])[:, None] + 0.5) / across
        tile_of[plain] = len(tiles) - 1

    across = math.ceil(math.sqrt(len(tiles)))
    side = min(SIDE // across, max(max(tile.shape[:2]) for tile in tiles.values()))
    resized = [cv2.resize(tile, (side, side), interpolation=cv2.INTER_AREA) for tile in tiles.values()]
    image = np.resize(resized, (across, across, side, side, 3)).swapaxes(1, 2).reshape(across * side, -1, 3)
    corners = np.column_stack([tile_of % across, tile_of // across])[:, None]
    return mesh.textured(Texture(image, ((corners + uv.clip(0.5 / side, 1 - 0.5 / side)) / across).astype(np.float32)))
