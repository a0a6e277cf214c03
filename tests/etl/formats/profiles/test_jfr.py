from benchlake.etl.formats.profiles import read_profile
from tests.etl.formats.profiles.profile_files import (
    jfr_event,
    jfr_of,
    stacks_of,
)


def test_only_execution_samples_are_kept():
    variable = {"type": "jdk.InitialEnvironmentVariable", "values": {"key": "TOKEN", "value": "x", "stackTrace": 1}}
    waiting = jfr_event([("java/lang/Thread", "sleep")], "jdk.NativeMethodSample")
    without_stack = {"type": "jdk.ExecutionSample", "values": {"stackTrace": None}}
    profile = read_profile(jfr_of(variable, waiting, without_stack, jfr_event([("shop/Cart$Line", "price")])))
    assert profile.functions.rows() == [("shop.Cart$Line.price", "shop/Cart.java", None)]
    assert profile.samples == 1


def test_a_lambda_is_the_same_in_each_run():
    first = jfr_event([("shop/Cart", "lambda$sum$0"), ("shop.Cart$$Lambda$89+0x00007fc854007c18/161697", "apply")])
    second = jfr_event([("shop/Cart", "lambda$sum$3"), ("shop.Cart$$Lambda/0x00007f11a8000a00", "apply")])
    profile = read_profile(jfr_of(first, second))
    assert stacks_of(profile) == {"shop.Cart$$Lambda.apply;shop.Cart.lambda$sum": 2}
    assert len(profile.functions) == 2
