import numpy as np
import pytest
from PIL import Image


@pytest.fixture(autouse=True)
def pictures(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    exif = Image.Exif()
    exif[0x0112] = 6  # stored on its side
    Image.fromarray(rng.integers(100, size=(20, 30, 4), dtype=np.uint8)).save("photo.png", exif=exif)
    Image.new("RGB", (5, 5), (200, 50, 50)).save("red.jpg")
    for name, column in (("left.png", 4), ("right.png", 24)):
        page = np.full((16, 32), 255, np.uint8)
        page[6:10, column : column + 4] = 0
        Image.fromarray(page).save(name)
    (tmp_path / "cut.png").write_bytes((tmp_path / "photo.png").read_bytes()[:500])


def pixels(name):
    with Image.open(name) as image:
        return np.asarray(image)


def test_recolor_keeps_alpha_and_orientation(command):
    assert command("recolor", "photo.png", "red.jpg", "-o", "out.png") == (0, "", "")
    found = pixels("out.png")
    np.testing.assert_array_equal(found[..., 3], np.rot90(pixels("photo.png")[..., 3], -1))
    np.testing.assert_allclose(found[..., :3].mean((0, 1)), (200, 50, 50), atol=3)


@pytest.mark.parametrize(
    ("option", "centres"), [(("--weights", "1,3"), [20.5]), (("--steps", 3), [5.5, 15.5, 25.5])]
)
def test_barycenter_moves_the_shape(command, option, centres):
    assert command("barycenter", "left.png", "right.png", "-o", "out.png", *option)[0] == 0
    ink = (255.0 - pixels("out.png")).sum(0).reshape(-1, 32)
    np.testing.assert_allclose(ink @ np.arange(32) / ink.sum(1), centres, atol=0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("recolor cut.png red.jpg -o out.png", "cannot read cut.png"),
        ("recolor absent.png red.jpg -o out.png", "No such file"),
        ("recolor photo.png red.jpg -o out.jpg", "use .png to keep the transparency"),
        ("recolor photo.png red.jpg -o out.txt", "must end in a picture format"),
        ("recolor photo.png red.jpg -o photo.png", "it is one of the inputs"),
        ("barycenter left.png photo.png -o out.png", "differ in size"),
        ("barycenter red.jpg -o out.png", "is blank"),
        ("barycenter left.png right.png -o out.png --weights 1", "one entry for each"),
    ],
)
def test_a_failure_is_one_line_and_writes_nothing(command, tmp_path, arguments, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    code, _, error = command(*arguments.split())
    assert (code, error.count("\n")) == (2, 1)
    assert message in error
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
