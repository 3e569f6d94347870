import numpy as np
import pytest

import smoothslice as ss


@pytest.fixture
def photo(rng):
    return rng.uniform(0.2, 0.5, size=(40, 50, 3))


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535), (np.float32, 1)])
def test_a_shift_of_the_colours_is_recovered(photo, dtype, white):
    shifted = photo + np.array([0.25, 0, -0.125])
    found = ss.transfer_colors((white * photo).astype(dtype), shifted[::-1], levels=17)
    assert found.dtype == dtype
    np.testing.assert_allclose(found / white, shifted, atol=0.012)


def test_an_image_against_itself_is_unchanged(library, photo):
    image = library.array((255 * photo).astype(np.uint8))
    np.testing.assert_array_equal(
        library.numpy(ss.transfer_colors(image, image, levels=9)), library.numpy(image)
    )


def test_a_gradient_gets_no_bands(photo):
    ramp = np.linspace(0, 1, 2000)[None, :, None] * [1, 0.8, 0.5]
    steps = np.abs(np.diff(ss.transfer_colors(ramp, photo, levels=17), axis=1)).sum(2)
    assert steps.max() < 5 * steps.mean()


def test_transparent_pixels_keep_their_alpha_and_do_not_count(photo, rng):
    alpha = np.where(np.arange(40) < 20, 1.0, 0.0)[:, None, None] * np.ones((40, 50, 1))
    found = ss.transfer_colors(np.dstack([np.where(alpha, photo, 1), alpha]), photo + 0.2, levels=9)
    np.testing.assert_array_equal(found[..., 3:], alpha)
    np.testing.assert_allclose(found[:20, :, :3], ss.transfer_colors(photo[:20], photo + 0.2, levels=9))


def test_bad_images(photo):
    for image, message in (
        (255 * photo, "between 0 and 1"),
        (photo[..., 0], "must have shape"),
        (np.zeros((2, 2, 4)), "transparent"),
    ):
        with pytest.raises(ValueError, match=message):
            ss.transfer_colors(image, photo)
