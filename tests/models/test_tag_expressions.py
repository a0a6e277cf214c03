from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlake.models.errors import UsageError
from benchlake.models.tag_expressions import evaluate, parse

TAGS = ("mrr", "1c", "imix", "ip4_forward")
ITEMS = [dict(zip(TAGS, values, strict=True)) for values in product((False, True), repeat=len(TAGS))]


def truth_table(text):
    def holds(tag):
        return np.array([item.get(tag, False) for item in ITEMS])

    return evaluate(parse(text, TAGS.__contains__), holds).tolist()


def combined(parts):
    pairs = st.tuples(parts, st.sampled_from(["and", "or"]), parts).map(" ".join)
    return pairs | parts.map("not {}".format) | parts.map("({})".format)


@given(st.recursive(st.sampled_from(TAGS), combined, max_leaves=6), st.sampled_from([str.lower, str.upper]))
def test_an_expression_means_what_it_does_in_python(text, case):
    in_python = text.replace("1c", "one_core")
    assert truth_table(case(text)) == [eval(in_python, {**item, "one_core": item["1c"]}) for item in ITEMS]


@given(st.lists(st.sampled_from([*TAGS, "and", "or", "NOT", "AND", "OR", "(", ")", ",", '"', " ", "é"])).map("".join))
def test_any_text_is_understood_or_refused_in_one_line(text):
    try:
        assert len(truth_table(text)) == len(ITEMS)
    except UsageError as error:
        assert len(str(error).splitlines()) == 1


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("mrr 1c, imix", "(mrr and 1c) or imix"),
        ("mrrAND1cNOTimix", "mrr and 1c and not imix"),
        ("mrrOR1cNOTimix", "(mrr or 1c) and not imix"),
        ("NOTmrrOR1c", "not (mrr or 1c)"),
        ("IP4_FORWARDANDmrr", "ip4_forward and mrr"),
        ('"MRR" not "and"', "mrr"),
    ],
)
def test_other_spellings(text, meaning):
    assert truth_table(text) == truth_table(meaning)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mrr and", "a term is missing"),
        ("(mrr", "is not closed"),
        ("mrr)", "has no"),
        ("(" * 500, "nested more than"),
        ("a " * 101, "more than 100 terms"),
        ("a" * 2001, "longer than"),
    ],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(UsageError, match=cause):
        truth_table(text)
