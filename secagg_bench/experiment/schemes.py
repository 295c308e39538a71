"""The schemes, under the names that the command line uses."""

from typing import Any

from secagg_bench.aggregators import ota, private, secagg
from secagg_bench.aggregators.base import Aggregator
from secagg_bench.aggregators.ckks import Ckks
from secagg_bench.aggregators.lasting_keys import LastingKeys
from secagg_bench.aggregators.light_secagg import LightSecAgg
from secagg_bench.aggregators.over_the_air import OverTheAir
from secagg_bench.aggregators.plain import Plain
from secagg_bench.aggregators.record_dp import RecordDP
from secagg_bench.aggregators.two_servers import TwoServerVerified
from secagg_bench.base.options import load
from secagg_bench.flower.scheme import Flower

SCHEMES: dict[str, type[Aggregator]] = {
    "plain": Plain,
    "ota_gaussian": ota.OtaGaussian,
    "ota_optimized": OverTheAir,
    "ota_perturbed": ota.OtaPerturbed,
    "secagg": secagg.SecAgg,
    "secagg_plus": secagg.SecAggPlus,
    "secagg_single_mask": secagg.SecAggSingleMask,
    "secagg_compressed": secagg.SecAggCompressed,
    "secagg_dp": private.SecAggDP,
    "local_dp": private.LocalDP,
    "central_dp": private.CentralDP,
    "record_dp": RecordDP,
    "ota_dp": private.OtaDP,
    "ota_masked": ota.OtaMasked,
    "ota_uncompressed": ota.OtaUncompressed,
    "ota_sign": ota.OtaSign,
    "ota_zero_forced": ota.OtaZeroForced,
    "ota_modulo": ota.OtaModulo,
    "flower": Flower,
    "ckks": Ckks,
    "two_server_verified": TwoServerVerified,
    "light_secagg": LightSecAgg,
    "secagg_lasting_keys": LastingKeys,
}


def load_scheme(name: str, **options: Any) -> Aggregator:
    """A built-in scheme, with the command line's name and options."""
    return load("scheme", SCHEMES, name, options)
