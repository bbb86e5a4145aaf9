"""Random numbers. Seeds are fixed, and a sound generator fails a check once in a million seeds."""

import itertools
import math

import numpy as np
import pytest
from arrays.cases import SOAK
from cuda import pathfinder
from numpy.testing import assert_array_equal
from support import output_of

import cudrive.driver as cuda
from cudrive import curandom, gpuarray
from cudrive.curandom import direction_vector_set

pytestmark = pytest.mark.usefixtures("context")
needs_curand = pytest.mark.skipif(
    pathfinder.find_nvidia_header_directory("curand") is None, reason="cuRAND is not installed"
)

PSEUDO = [curandom.XORWOWRandomNumberGenerator, curandom.MRG32k3aRandomNumberGenerator]
SOBOL = {
    curandom.Sobol32RandomNumberGenerator: direction_vector_set.VECTOR_32,
    curandom.Sobol64RandomNumberGenerator: direction_vector_set.VECTOR_64,
    curandom.ScrambledSobol32RandomNumberGenerator: direction_vector_set.SCRAMBLED_VECTOR_32,
    curandom.ScrambledSobol64RandomNumberGenerator: direction_vector_set.SCRAMBLED_VECTOR_64,
}
# Each class costs a long compile. The first and last between them take every path.
SOBOL_TESTED = list(SOBOL) if SOAK else list(SOBOL)[::3]
SAMPLES = 8192


def assert_uniform(values):
    """Kolmogorov and Smirnov's test."""
    ordered = np.sort(values.astype(float), axis=None)
    distance = np.abs(ordered - (np.arange(ordered.size) + 0.5) / ordered.size).max()
    assert distance < 2.7 / math.sqrt(ordered.size)


def assert_normal(values):
    assert_uniform((1 + np.vectorize(math.erf)(values.astype(float) / math.sqrt(2))) / 2)


def assert_poisson(values, mean):
    assert_array_equal(values, np.round(values))
    assert abs(values.mean(dtype=float) - mean) < 5 * math.sqrt(mean / values.size)
    assert abs(values.var(dtype=float) / mean - 1) < 5 * math.sqrt((2 + 1 / mean) / values.size)


def assert_uncorrelated(first, second):
    assert abs(np.corrcoef(first, second)[0, 1]) < 5 / math.sqrt(first.size)


def assert_fair_bits(values):
    ones = np.unpackbits(values.reshape(-1, 1).view(np.uint8), axis=1).mean(axis=0)
    assert np.abs(ones - 0.5).max() < 3 / math.sqrt(values.size)


def count_of(generator):
    return generator.block_count * generator.generators_per_block


@pytest.fixture(autouse=True)
def seeded():
    np.random.seed(1)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.complex64])
def test_rand_is_uniform_and_uncorrelated(dtype):
    array = curandom.rand((3, 5001), dtype).get()
    assert (array.shape, array.dtype) == ((3, 5001), dtype)
    values = array.ravel().view(array.real.dtype)
    assert 0 <= values.min() < values.max() < 1
    assert_uniform(values)
    for lag in (1, 4, 1024):
        assert_uncorrelated(values[lag:], values[:-lag])


@pytest.mark.parametrize("dtype", [np.int8, np.uint32, np.int64])
def test_rand_fills_every_bit_of_integers(dtype):
    assert_fair_bits(curandom.rand(SAMPLES + 1, dtype).get())


def test_rand_follows_numpys_seed():
    first, second = curandom.rand(1000).get(), curandom.rand(1000).get()
    np.random.seed(1)
    assert_array_equal(curandom.rand(1000, stream=cuda.Stream()).get(), first)
    assert_uncorrelated(first, second)


def test_rand_is_philox(monkeypatch):
    """The published answer of Philox4x32-10 for a key and a counter of zero."""
    monkeypatch.setattr(np.random, "randint", lambda *_, dtype: dtype(0))
    expected = [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert curandom.rand(4, np.uint32).get().tolist() == expected


def test_rand_of_odd_shapes_and_types():
    assert curandom.rand((0, 3)).shape == (0, 3)
    assert 0 <= curandom.rand(()).get() < 1
    with pytest.raises(NotImplementedError, match="not bool"):
        curandom.rand(3, bool)


def test_seed_getters():
    assert np.unique(curandom.seed_getter_uniform(100).get()).size == 1
    assert np.unique(curandom.seed_getter_unique(100).get()).size == 100


@needs_curand
@pytest.mark.parametrize("kind", PSEUDO)
def test_distributions(kind):
    generator = kind(curandom.seed_getter_uniform)
    for dtype in (np.float32, np.float64):
        uniform = generator.gen_uniform(SAMPLES, dtype).get()
        assert uniform.dtype == dtype
        assert_uniform(uniform)
        assert_uncorrelated(uniform[1:], uniform[:-1])
        assert_normal(generator.gen_normal(SAMPLES, dtype).get())
        assert_normal((np.log(generator.gen_log_normal(SAMPLES, dtype, 1.5, 0.25).get()) - 1.5) * 4)
    for dtype in (np.int32, np.uint64):
        assert_fair_bits(generator.gen_uniform(SAMPLES, dtype).get())
    for mean, dtype in [(3, np.uint32), (200, np.float32), (1e6, np.int64)]:
        assert_poisson(generator.gen_poisson(SAMPLES // 4, dtype, mean).get(), mean)


@needs_curand
@pytest.mark.parametrize("kind", PSEUDO)
def test_a_seed_repeats_and_skipping_is_like_drawing(kind):
    def start(offset):
        return kind(lambda n: gpuarray.to_gpu(np.full(n, 42, np.int32)), offset)

    generator = start(0)
    count = count_of(generator)
    drawn = generator.gen_uniform((9, count), np.uint32).get()

    generator = start(2)
    assert_array_equal(generator.gen_uniform(count, np.uint32).get(), drawn[2])
    generator.call_skip_ahead(1)
    assert_array_equal(generator.gen_uniform(count, np.uint32, cuda.Stream()).get(), drawn[4])
    each = np.arange(count, dtype=np.int32) % 3
    generator.call_skip_ahead_array(gpuarray.to_gpu(each))
    assert_array_equal(generator.gen_uniform(count, np.uint32).get(), drawn[5 + each, range(count)])


@needs_curand
def test_the_next_xorwow_sequence_is_the_next_generators():
    generator = curandom.XORWOWRandomNumberGenerator(lambda n: np.full(n, 7))
    count, saved = count_of(generator), cuda.mem_alloc(generator.state.size)
    cuda.memcpy_dtod(saved, generator.state, saved.size)
    drawn = generator.gen_uniform(count, np.uint32).get()
    cuda.memcpy_dtod(generator.state, saved, saved.size)
    generator.call_skip_ahead_sequence(1)
    generator.call_skip_ahead_sequence_array(gpuarray.to_gpu(np.full(count, 2)))
    assert_array_equal(generator.gen_uniform(count - 3, np.uint32).get(), drawn[3:])


@needs_curand
@pytest.mark.parametrize("kind", SOBOL_TESTED)
def test_sobol_points_are_evenly_spread(kind):
    vectors = curandom.generate_direction_vectors(3, SOBOL[kind])
    generator = kind(vectors)
    points = generator.gen_uniform((256, 3), np.uint32).get()
    assert_array_equal(np.sort(points >> 24, axis=0).T, [np.arange(256)] * 3)
    assert len({(x >> 28, y >> 28) for x, y, _ in points.tolist()}) == 256
    assert_normal(generator.gen_normal((512, 3), np.float64).get())
    assert_poisson(generator.gen_poisson((256, 3), np.uint32, 5).get(), 5)

    later = kind(vectors, offset=100)
    later.call_skip_ahead(11)
    assert_array_equal(later.gen_uniform(3, np.uint32).get(), points[111])


@needs_curand
@pytest.mark.parametrize("kind", SOBOL if SOAK else list(SOBOL)[:2])
def test_a_default_sobol_generator_is_uniform_from_its_first_draw(kind):
    generator = kind()
    dimensions = generator.block_count * generator.generators_per_block
    first, second = generator.gen_uniform((2, dimensions), np.float64).get()
    assert_uniform(first[:2000])
    assert_uniform(second[:2000])
    assert_uncorrelated(first[:-1], first[1:])
    assert_array_equal(kind(offset=1).gen_uniform(9, np.float64).get(), second[:9])


@needs_curand
def test_sobol_begins_with_the_textbook_points():
    generator = curandom.Sobol32RandomNumberGenerator(curandom.generate_direction_vectors(2))
    points = generator.gen_uniform((4, 2), np.float64).get()
    np.testing.assert_allclose(points, [[0, 0], [0.5, 0.5], [0.75, 0.25], [0.25, 0.75]], atol=1e-9)


@pytest.fixture
def small_generator():
    vectors = curandom.generate_direction_vectors(4)
    return curandom.Sobol32RandomNumberGenerator(vectors, offset=1)


@needs_curand
def test_poisson_takes_means_from_a_view(small_generator):
    means = np.tile([[2.0, -5], [40.0, -5]], (256, 1))
    array = gpuarray.to_gpu(means)
    for bad in (-1, np.nan, 1e10):
        with pytest.raises(ValueError, match="each element must be a mean from 0"):
            small_generator.fill_poisson(gpuarray.to_gpu(np.array([1.0, bad])))
    small_generator.fill_poisson(array[:, 0])
    draws, untouched = array.get().T
    assert_poisson(draws[0::2], 2)
    assert_poisson(draws[1::2], 40)
    assert (untouched == -5).all()


@needs_curand
def test_each_replay_of_a_graph_draws_new_numbers(small_generator):
    stream = cuda.Stream()
    with stream.capture() as graph:
        point = small_generator.gen_uniform(4, np.float32, stream)
    firsts = []
    for _ in range(3):
        graph.launch(stream)
        stream.synchronize()
        firsts.append(point.get()[0])
    np.testing.assert_allclose(firsts, [0.5, 0.75, 0.25], atol=1e-6)


@pytest.mark.parametrize("kind", [None, *(pytest.param(k, marks=needs_curand) for k in PSEUDO)])
def test_the_replays_of_a_graph_are_independent(kind):
    draw, stream = kind().gen_uniform if kind else curandom.rand, cuda.Stream()
    with stream, stream.capture() as graph:
        first, second = draw(1000, np.float32), draw(1000, np.float32)
    del draw
    draws = []
    for _ in range(2):
        graph.launch(stream)
        draws += [first.get(), second.get()]
    for one, other in itertools.combinations(draws, 2):
        assert_uniform(one)
        assert_uncorrelated(one, other)


@needs_curand
def test_bad_input(small_generator):
    with pytest.raises(NotImplementedError, match="can be float32, float64, not int32"):
        small_generator.gen_normal(4, np.int32)
    with pytest.raises(TypeError, match="must be a GPUArray"):
        small_generator.fill_uniform(np.zeros(4))
    for mean in (-1, np.nan, 1e10):
        with pytest.raises(ValueError, match="lambda_value must be from 0"):
            small_generator.gen_poisson(4, np.uint32, mean)
    with pytest.raises(ValueError, match="stddev"):
        small_generator.gen_log_normal(4, np.float32, 0, -1)
    for distance in (-1, 2**32):
        with pytest.raises(ValueError, match=r"from 0 to 2\*\*32 - 1"):
            small_generator.call_skip_ahead(distance)
    with pytest.raises(ValueError, match="3 elements for 4 generators"):
        small_generator.call_skip_ahead_array(gpuarray.zeros(3, np.int32))
    with pytest.raises(TypeError, match=r"lambda n: np.full\(n, 42\)"):
        curandom.XORWOWRandomNumberGenerator(42)
    with pytest.raises(ValueError, match="but gave 3"):
        curandom.XORWOWRandomNumberGenerator(lambda n: curandom.seed_getter_unique(3))
    with pytest.raises(TypeError, match="64-bit integers"):
        curandom.Sobol64RandomNumberGenerator(curandom.generate_direction_vectors(2))
    with pytest.raises(ValueError, match="direction_vector_set"):
        curandom.generate_direction_vectors(2, 7)


@needs_curand
def test_the_version():
    assert curandom.get_curand_version() == cuda.get_curand_version() >= (10, 0, 0)


def test_without_curand_rand_works_and_the_error_names_the_extra():
    script = """
        from cuda import pathfinder
        import cudrive.autoinit, cudrive.driver
        from cudrive import curandom

        def load(name, real=pathfinder.load_nvidia_dynamic_lib):
            if name == "curand":
                raise pathfinder.DynamicLibNotFoundError(name)
            return real(name)

        pathfinder.load_nvidia_dynamic_lib = load
        assert curandom.rand(3).get().max() < 1
        try:
            curandom.Sobol32RandomNumberGenerator()
        except cudrive.driver.RuntimeError as error:
            print(error)
    """
    assert "extra curand-cu12 or curand-cu13" in output_of(script)
