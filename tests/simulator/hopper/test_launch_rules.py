"""Launches of clusters and cooperative grids get the status that a GPU gives."""

import pytest

import cudrive.driver as cuda

PTX = b""".version 8.0
.target sm_90
.address_size 64
.visible .entry any() { ret; }
.visible .entry pairs() .explicitcluster .reqnctapercluster 2, 1, 1 { ret; }
.visible .entry clustered() .explicitcluster { ret; }
.visible .entry few() .maxclusterrank 2 { ret; }
"""
BLOCK = (32, 1, 1)
TOO_LARGE, BAD_CLUSTER = 720, 912


def kernel(name):
    return cuda.module_from_buffer(PTX).get_function(name)


def status_of(function, blocks, **shape):
    try:
        function(block=BLOCK, grid=(blocks,), **shape)
    except cuda.Error as error:
        return error.code
    return 0


@pytest.mark.parametrize(
    ("name", "blocks", "cluster", "status"),
    [
        ("any", 6, 3, 0),
        ("any", 6, 4, BAD_CLUSTER),
        ("any", 16, 16, BAD_CLUSTER),
        ("pairs", 4, None, 0),
        ("pairs", 4, 2, 0),
        ("pairs", 3, None, BAD_CLUSTER),
        ("pairs", 4, 4, BAD_CLUSTER),
        ("clustered", 4, 4, 0),
        ("clustered", 4, None, BAD_CLUSTER),
        ("few", 4, 2, 0),
        ("few", 4, 4, BAD_CLUSTER),
    ],
)
def test_cluster_shapes(name, blocks, cluster, status):
    assert status_of(kernel(name), blocks, cluster=cluster and (cluster, 1, 1)) == status


def test_a_kernel_can_allow_clusters_of_sixteen():
    function = kernel("any")
    assert function.max_cluster_size(BLOCK) == 8
    function.set_attribute(cuda.function_attribute.NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)
    assert function.max_cluster_size(BLOCK) == 16
    assert status_of(function, 16, cluster=(16, 1, 1)) == 0


def test_a_cooperative_grid_must_fit_on_the_card():
    function = kernel("any")
    most = function.max_cooperative_blocks(BLOCK)
    assert status_of(function, most, cooperative=True) == 0
    assert status_of(function, most + 1, cooperative=True) == TOO_LARGE
