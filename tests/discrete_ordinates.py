"""The atmosphere's diffuse functions by PythonicDISORT, as an independent reference."""

import warnings

import numpy as np
from PythonicDISORT import pydisort, subroutines

_MOMENTS = np.arange(200)


def diffuse_functions(scene, aerosol, air, gas, streams=32):
    """Path radiance, diffuse transmittance down and up, and spherical albedo, of layer depths."""
    depth, scattering = aerosol + air + gas, scene.albedo * aerosol + air
    rayleigh = (_MOMENTS == 0) + (_MOMENTS == 2) * (1 - 0.0279) / (2 + 0.0279) / 5
    moments = np.outer(scene.albedo * aerosol, scene.asymmetry**_MOMENTS) + np.outer(air, rayleigh)
    moments /= moments[:, :1]
    bottoms, albedo = np.cumsum(depth), np.minimum(scattering / depth, 1 - 1e-6)

    def run(cosine, beam, **options):
        return pydisort(
            bottoms, albedo, streams, moments, cosine, beam, 0, f_arr=moments[:, streams], **options
        )

    with warnings.catch_warnings(action="ignore"):
        _, _, down, _, radiance = run(scene.sun, 1, NFourier=8)
        _, _, from_view, _ = run(scene.sensor, 1, only_flux=True)[:4]
        _, _, back, _ = run(1, 0, only_flux=True, b_pos=1)[:4]
        path = subroutines.interpolate(radiance, NT_cor="eval")(
            scene.sensor, 0, 2 * np.pi * scene.azimuth
        )
    ground = bottoms[-1]
    return np.array(
        [
            float(path),
            down(ground)[0] / scene.sun,
            from_view(ground)[0] / scene.sensor,
            back(ground)[0] / np.pi,
        ]
    )
