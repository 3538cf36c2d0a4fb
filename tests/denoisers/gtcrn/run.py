import model


def enhance(pascals, rate_hz):
    assert rate_hz == 16000
    return model.denoise(pascals)
