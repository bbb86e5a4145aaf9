// The element-wise kernels, which call function(index, elements...) with one element of each of
// any number of arrays. map_plan.py chooses among the three walks and writes the function.

namespace cudrive {

// A tile's extents along the output's fastest axis, and along that of the inputs that are turned.
constexpr int kTileColumns = 32, kTileRows = 32;

// The arrays of a kernel, numbered as in its Geometry. A thread holds `Runs` runs of `Width`
// neighbours of each.
template <int Array, class T>
struct Read {
  const T* data;

  template <int Width, int Runs>
  struct Held {
    const T* data;
    Pack<T, Width> runs[Runs];

    template <class Place>
    __device__ void load(int run, const Place& place) {
      const T* first = place.template in<Array>(data);
      if (!place.exists) return;
      if (Width > 1 && place.template repeats<Array>()) {
        runs[run] = repeated<Width>(*first);
      } else {
        runs[run] = *reinterpret_cast<const Pack<T, Width>*>(first);
      }
    }
    __device__ T item(int run, int k) const { return runs[run][k]; }
    __device__ void store(int) {}
  };

  template <int Runs, class PlaceOf>
  __device__ void stage(PlaceOf) const {}
};

template <int Array, class T>
struct Written {
  T* data;

  template <int Width, int Runs>
  struct Held {
    T* data;
    Pack<T, Width> runs[Runs];
    T* targets[Runs];

    template <class Place>
    __device__ void load(int run, const Place& place) {
      targets[run] = place.template in<Array>(data);
    }
    __device__ T& item(int run, int k) { return runs[run][k]; }
    __device__ void store(int run) { *reinterpret_cast<Pack<T, Width>*>(targets[run]) = runs[run]; }
  };

  template <int Runs, class PlaceOf>
  __device__ void stage(PlaceOf) const {}
};

// An input whose neighbours in memory lie across the output's. A block reads a tile of it along
// one axis into shared memory, and uses it along the other.
template <int Array, class T>
struct Turned {
  const T* data;

  // The spare row puts the elements of each row and each column in different banks.
  __device__ static T& staged(int column, int row) {
    __shared__ __align__(16) unsigned char tile[kTileColumns * (kTileRows + 1) * sizeof(T)];
    return reinterpret_cast<T*>(tile)[column * (kTileRows + 1) + row];
  }

  template <int Width, int Runs>
  struct Held {
    const T* data;
    const T* items[Runs];

    template <class Place>
    __device__ void load(int run, const Place& place) {
      items[run] = &staged(place.column(), place.row());
    }
    __device__ T item(int run, int) const { return *items[run]; }
    __device__ void store(int) {}
  };

  template <int Runs, class PlaceOf>
  __device__ void stage(PlaceOf place_of) const {
    T items[Runs];
#pragma unroll
    for (int run = 0; run < Runs; ++run) {
      const auto place = place_of(run);
      const T* address = place.template in<Array>(data);
      if (place.exists) items[run] = *address;
    }
#pragma unroll
    for (int run = 0; run < Runs; ++run) {
      const auto place = place_of(run);
      if (place.exists) staged(place.column(), place.row()) = items[run];
    }
  }
};

// Everything is loaded before anything is stored, which keeps many loads in flight. Addresses are
// computed outside any branch, so that the compiler can share what they have in common.
template <int Width, int Runs, class PlaceOf, class Turn, class Function, class... Held>
__device__ void map_held(PlaceOf place_of, Turn turn, Function function, Held... held) {
#pragma unroll
  for (int run = 0; run < Runs; ++run) (held.load(run, place_of(run)), ...);
  turn();
#pragma unroll
  for (int run = 0; run < Runs; ++run) {
    const auto place = place_of(run);
    if (!place.exists) continue;
#pragma unroll
    for (int k = 0; k < Width; ++k) function(place.index + k, held.item(run, k)...);
    (held.store(run), ...);
  }
}

template <int Width, int Runs, class PlaceOf, class Function, class... Arrays>
__device__ void map_runs(PlaceOf place_of, Function function, Arrays... arrays) {
  map_held<Width, Runs>(
      place_of, [] {}, function, typename Arrays::template Held<Width, Runs>{arrays.data}...);
}

// Each thread takes `Width` elements: neighbours if each array can move them in one access, and
// otherwise elements that lie a block's width apart. Addresses are tested here and not on the
// host, so that one plan serves any address.
template <int Width, class PlaceAt, class Function, class... Arrays>
__device__ void map_in_order(long long size, bool in_runs, PlaceAt place_at, Function function,
                             Arrays... arrays) {
  const long long first = static_cast<long long>(blockIdx.x) * (blockDim.x * Width);
  if constexpr (Width > 1) {
    if (in_runs && first + blockDim.x * Width <= size && (is_aligned<Width>(arrays.data) && ...)) {
      const auto place_of = [&](int) { return place_at(first + threadIdx.x * Width, true); };
      map_runs<Width, 1>(place_of, function, arrays...);
      return;
    }
  }
  constexpr int kRuns = Width < 4 ? Width : 4;
#pragma unroll 1
  for (int done = 0; done < Width; done += kRuns) {
    const auto place_of = [&](int run) {
      const long long index = first + ((done + run) * blockDim.x + threadIdx.x);
      return place_at(index, index < size);
    };
    map_runs<1, kRuns>(place_of, function, arrays...);
  }
}

struct ContiguousPlace {
  long long index;
  bool exists;

  template <int Array, class T>
  __device__ T* in(T* first) const {
    return first + index;
  }
  template <int Array>
  __device__ bool repeats() const {
    return false;
  }
};

template <int Width, class Function, class... Arrays>
__device__ void map_contiguous(long long size, Function function, Arrays... arrays) {
  const auto place_at = [](long long index, bool exists) { return ContiguousPlace{index, exists}; };
  map_in_order<Width>(size, true, place_at, function, arrays...);
}

template <class Index, int Rank, int Count>
struct StridedPlace : Position<Index, Rank, Count> {
  long long index;
  bool exists;

  template <int Array>
  __device__ bool repeats() const {
    return this->template stride<Array>(0) == 0;
  }
};

// `in_runs` says that in each array, the fastest axis has whole aligned runs or repeats an element.
template <int Width, class Index, int Rank, int Count, class Function, class... Arrays>
__device__ void map_strided(long long size, bool in_runs, const Geometry<Rank, Count>& geometry,
                            Function function, Arrays... arrays) {
  const auto place_at = [&](long long index, bool exists) {
    return StridedPlace<Index, Rank, Count>{{geometry, static_cast<Index>(index)}, index, exists};
  };
  map_in_order<Width>(size, in_runs, place_at, function, arrays...);
}

// A place in a tile: the thread's first, and how far on from it. The compiler knows the second.
template <int Rank, int Count>
struct TilePlace {
  const Position<unsigned, Rank, Count>& tile;
  uint2 first, further;
  bool exists;
  static constexpr long long index = 0;  // Only `arange` reads this, and it has no array to turn.

  __device__ unsigned column() const { return first.x + further.x; }
  __device__ unsigned row() const { return first.y + further.y; }

  template <int Array, class T>
  __device__ T* in(T* array) const {
    const long long along = tile.template stride<Array>(0) / kTileColumns;
    const long long down = tile.template stride<Array>(1) / kTileRows;
    T* own = moved(tile.template in<Array>(array), first.x * along + first.y * down);
    return moved(own, further.x * along + further.y * down);
  }
  template <int Array>
  __device__ bool repeats() const {
    return false;
  }
};

// A block takes one tile of a plane of `columns` by `rows` elements. `geometry` counts tiles.
template <int Rank, int Count, class Function, class... Arrays>
__device__ void map_tiles(long long columns, long long rows, const Geometry<Rank, Count>& geometry,
                          Function function, Arrays... arrays) {
  constexpr int kRuns = kTileColumns * kTileRows / kThreads;
  const Position<unsigned, Rank, Count> tile(geometry, blockIdx.x);
  const int width =
      minimum<long long>(columns - 1ll * kTileColumns * tile.coordinate(0), kTileColumns);
  const int height = minimum<long long>(rows - 1ll * kTileRows * tile.coordinate(1), kTileRows);
  const auto place_at = [&](uint2 first, uint2 further) {
    const bool exists = (first.x + further.x < width) & (first.y + further.y < height);
    return TilePlace<Rank, Count>{tile, first, further, exists};
  };
  const auto down = [&](unsigned run) {
    return place_at({threadIdx.x / kTileRows, threadIdx.x % kTileRows},
                    {run * (kThreads / kTileRows), 0});
  };
  const auto along = [&](unsigned run) {
    return place_at({threadIdx.x % kTileColumns, threadIdx.x / kTileColumns},
                    {0, run * (kThreads / kTileColumns)});
  };
  const auto turn = [&] {
    (arrays.template stage<kRuns>(down), ...);
    __syncthreads();
  };
  map_held<1, kRuns>(along, turn, function,
                     typename Arrays::template Held<1, kRuns>{arrays.data}...);
}

}  // namespace cudrive
