import keras
import numpy as np
import pandas as pd

from nighttrain.models.ensemble import ensemble


def test_the_answer_is_the_mean_of_the_members_that_are_trained():
    inputs = keras.Input((5,))
    model = keras.Model(inputs, ensemble(inputs, members=4, dropout=0, bias=np.array([1.0, 2.0, 3.0])))
    random = np.random.default_rng(0)
    model.set_weights([random.normal(size=weights.shape) for weights in model.get_weights()])
    rows = random.normal(size=(7, 5)).astype(np.float32)

    members = model(rows, training=True).numpy().reshape(7, 4, 3)

    assert np.ptp(members, axis=1).min() > 0
    np.testing.assert_allclose(model(rows).numpy(), members.mean(axis=1), rtol=1e-3, atol=1e-3)


def test_a_counter_is_not_extrapolated_beyond_the_training_rows(project):
    counter = np.arange(2000)
    project.write("data.csv", pd.DataFrame({"counter": counter, "sales": counter / 10}))
    project.write_spec({"label": "sales"}, task="regression")
    project.run()
    project.write("later.csv", "counter\n1999\n3000\n1000000\n")

    last, later, much_later = (float(row["prediction"]) for row in project.predict("later.csv"))

    assert later == much_later
    assert abs(later - last) < 1
