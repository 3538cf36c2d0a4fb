import pytest

import earbench
from earbench.errors import EarbenchError
from tests import denoisers
from tests.conftest import require


def test_two_networks_with_modules_of_one_name_go_through_a_whole_study(shared, tmp_path):
    onnx = require("onnx")
    test = "[tests.quality]\ntype = 'mushra'\nitems = 2\n"
    study = denoisers.write_study(tmp_path, shared, items=2, snr_db=0, rest=test)

    def si_sdr_db():
        return earbench.evaluate(study, jobs=1).query("metric == 'si_sdr'").groupby("condition").value.mean()

    lines = "\n".join(earbench.check(study))
    assert (
        "dtln_1.onnx, dtln_2.onnx, model.py, run.py." in lines and "of gtcrn.onnx, model.py, run.py." in lines
    )
    before = si_sdr_db()
    # Any working denoiser gains this much in steady noise at 0 dB.
    assert min(before.dtln, before.gtcrn) > before.off + 3 and before.dtln != before.gtcrn
    earbench.simulate(study, 3)
    assert "gtcrn" in earbench.report(study, simulated=True).read_text(encoding="utf-8")

    earbench.enrol(study, "L1")
    network = onnx.load(file := study / "dtln" / "dtln_2.onnx")
    largest = max(network.graph.initializer, key=lambda tensor: tensor.ByteSize())
    largest.CopyFrom(onnx.numpy_helper.from_array(0 * onnx.numpy_helper.to_array(largest), largest.name))
    onnx.save(network, file)
    after = si_sdr_db()
    assert abs(after.dtln - before.dtln) > 0.1 and after.gtcrn == before.gtcrn
    with pytest.raises(EarbenchError, match=r"conditions\.dtln\.loads\.dtln_2\.onnx changed"):
        earbench.check(study)
