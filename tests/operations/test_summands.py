from gradexplorer.operations.summands import summands_of
from tests.diagnosis.traces import data, op, weight


def test_loss_is_split_through_sums_scalings_and_averages():
    first, second, constant = op("tanh", weight()), op("exp", weight()), data()
    loss = op("mean", op("sub", op("add", op("mul", first, data()), constant), op("sum", second)))
    found = {term.value: term.subtracted for term in summands_of(loss)}
    assert found == {first: False, constant: False, second: True}


def test_divisor_and_product_of_tracked_tensors_are_not_split():
    total = op("add", weight(), weight())
    for loss in op("div", data(), total), op("mul", total, weight()):
        assert [term.value for term in summands_of(loss)] == [loss]


def test_partial_sums_lead_from_a_term_to_the_loss():
    first, second = op("tanh", weight()), op("exp", weight())
    scaled = op("mul", first, data())
    loss = op("add", scaled, second)
    terms = [term for term in summands_of(loss) if term.value is first]
    assert {part.value for part in terms[0].way} == {first, scaled, loss}
