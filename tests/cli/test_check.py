import pytest

from tests.project import customers, text
from tests.scenes import as_coco, scenes, write_scenes


def table(project):
    project.customers()


def three_classes(project):
    project.customers({"label": "plan"})


def boxes(project):
    write_scenes(project, as_coco(scenes(40)))


def generator(project):
    project.pictures(each=20)
    project.write_spec({"source": "photos", "label": None}, task="generation")


@pytest.mark.parametrize(
    ("prepare", "setting", "message"),
    [
        (table, "evaluate.positive=yess", 'Did you mean "yes"?'),
        (three_classes, "evaluate.positive=pro", "are for two classes, and there are 3"),
        (three_classes, "evaluate.threshold=0.3", "are for two classes, and there are 3"),
        (table, "model.kind=cnn", "a model of kind cnn is for images"),
        (table, "data.image_size=32", "data.image_size is for images"),
        (boxes, "model.kind=mlp", "a detector needs convolutions"),
        (boxes, "data.image_size=30", "in multiples of 16"),
        (generator, "data.image_size=200", "up to 128 pixels a side"),
    ],
)
def test_check_refuses_what_training_would_in_the_same_words(project, prepare, setting, message):
    prepare(project)
    assert project("check").status == 0
    said, refusal = project("check", "--set", setting), text(project.run("--set", setting, status=2), "reasons")
    assert (said.status, message in refusal, refusal in said.err) == (2, True, True), said.err


def test_spellings_of_one_class_do_not_count_as_a_third(project):
    project.customers(evaluate={"positive": "YES"})
    rows = customers()
    rows.loc[:20, "left"] = "Yes."
    project.write("data.csv", rows)
    assert 'classification of "left" from 3 features, with 1,500 rows in 1 source.' in project("check").out


def test_a_generator_is_not_said_to_predict_its_label(project):
    generator(project)
    assert project("check").out.endswith("is valid: generation with 40 images in 2 sources.\n")
