"""The schemes, under the names that the command line uses."""

from typing import Any

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.aggregators.central_dp import CentralDP
from secagg_bench.aggregators.local_dp import LocalDP
from secagg_bench.aggregators.ota_dp import OtaDP
from secagg_bench.aggregators.ota_masked import OtaMasked
from secagg_bench.aggregators.ota_modulo import OtaModulo
from secagg_bench.aggregators.ota_perturbed import OtaPerturbed
from secagg_bench.aggregators.ota_sign import OtaSign
from secagg_bench.aggregators.ota_uncompressed import OtaUncompressed
from secagg_bench.aggregators.ota_zero_forced import OtaZeroForced
from secagg_bench.aggregators.over_the_air import OtaGaussian, OverTheAir
from secagg_bench.aggregators.plain import Plain
from secagg_bench.aggregators.secagg import SecAgg, SecAggPlus, SecAggSingleMask
from secagg_bench.aggregators.secagg_compressed import SecAggCompressed
from secagg_bench.aggregators.secagg_dp import SecAggDP
from secagg_bench.base.options import load
from secagg_bench.flower.scheme import Flower

SCHEMES: dict[str, type[Aggregator]] = {
    "plain": Plain,
    "ota_gaussian": OtaGaussian,
    "ota_optimized": OverTheAir,
    "ota_perturbed": OtaPerturbed,
    "secagg": SecAgg,
    "secagg_plus": SecAggPlus,
    "secagg_single_mask": SecAggSingleMask,
    "secagg_compressed": SecAggCompressed,
    "secagg_dp": SecAggDP,
    "local_dp": LocalDP,
    "central_dp": CentralDP,
    "ota_dp": OtaDP,
    "ota_masked": OtaMasked,
    "ota_uncompressed": OtaUncompressed,
    "ota_sign": OtaSign,
    "ota_zero_forced": OtaZeroForced,
    "ota_modulo": OtaModulo,
    "flower": Flower,
}


def load_scheme(name: str, **options: Any) -> Aggregator:
    """A built-in scheme, with the command line's name and options."""
    return load("scheme", SCHEMES, name, options)
