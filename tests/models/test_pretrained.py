import huggingface_hub
import pytest

from nighttrain.errors import StageError
from nighttrain.models.backbones.pretrained import backbone_file


def test_a_download_that_fails_without_a_word_still_says_what_to_do(project, monkeypatch):
    def time_out(*_):
        raise TimeoutError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", time_out)
    project.write_spec()
    with pytest.raises(StageError, match=r"TimeoutError.*pretrained: false"):
        backbone_file(project.spec, "nobody/nothing")
