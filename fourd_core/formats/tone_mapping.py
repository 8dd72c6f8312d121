"""HDR video (BT.2100's PQ and HLG) in standard range.

FFmpeg's own conversions take seconds to build a table, and either clip at reference white or dim the whole picture.
"""

from functools import cache

import cv2
import numpy as np
from av.video.reformatter import ColorTrc
from jaxtyping import Float, UInt16

from fourd_core.formats.images import Rgba

HDR_TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
REFERENCE_WHITE, HLG_PEAK, PQ_PEAK = 203, 1000, 10_000
"""In cd/m²."""
HLG_SYSTEM_GAMMA, DISPLAY_GAMMA = 1.2, 2.4
KNEE = 0.4
"""As a share of reference white. Light below it is kept, and all above it is compressed into the range that is left."""
BT2020_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]])
BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])


def tone_map(signal: UInt16[np.ndarray, "height width 3"], transfer: int) -> Rgba:
    """A Reinhard curve on each pixel's brightest channel, which keeps its hue."""
    light, peak = _linear_light(transfer)[signal], PQ_PEAK
    if transfer == ColorTrc.ARIB_STD_B67:
        light *= cv2.transform(light, BT2020_LUMINANCE)[..., None] ** (HLG_SYSTEM_GAMMA - 1)
        peak = HLG_PEAK
    light = cv2.transform(light, BT2020_TO_BT709 * peak / REFERENCE_WHITE).clip(0)
    excess = (np.maximum.reduce(cv2.split(light)) - KNEE).clip(0)
    light *= ((KNEE + excess / (1 + excess / (1 - KNEE))) / (KNEE + excess))[..., None]
    return cv2.cvtColor(cv2.convertScaleAbs(light ** (1 / DISPLAY_GAMMA), alpha=255), cv2.COLOR_RGB2RGBA)


@cache
def _linear_light(transfer: int) -> Float[np.ndarray, " code"]:
    """For each 16-bit code, from 0 to 1: PQ's EOTF, or HLG's inverse OETF."""
    signal = np.linspace(0, 1, 2**16)
    if transfer == ColorTrc.SMPTE2084:
        power = signal ** (32 / 2523)
        light = ((power - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * power)) ** (8192 / 1305)
    else:
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return light.astype(np.float32)
