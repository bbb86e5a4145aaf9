// Finding the elements of arrays that are not contiguous.

namespace cudrive {

// One shape and the byte strides of each array over it, fastest axis first. Spare axes have
// extent 1. `pack_geometry` in _layout.py makes one.
template <int Rank, int Arrays>
struct Geometry {
  long long extents[Rank];
  long long strides[Arrays][Rank];
};

// The coordinates of the element that comes `index`th. A 32-bit `Index` divides much faster.
template <class Index, int Rank, int Arrays>
class Position {
 public:
  __device__ Position(const Geometry<Rank, Arrays>& geometry, Index index) : geometry_(geometry) {
#pragma unroll
    for (int axis = 0; axis + 1 < Rank; ++axis) {
      const Index extent = geometry.extents[axis];
      const Index outer = index < extent ? 0 : index / extent;
      coordinates_[axis] = index - outer * extent;
      index = outer;
    }
    coordinates_[Rank - 1] = index;
  }

  // This position in the `Array`th array, whose first element is at `first`.
  template <int Array, class T>
  __device__ T* in(T* first) const {
    char* address = (char*)first;
#pragma unroll
    for (int axis = 0; axis < Rank; ++axis) {
      address += static_cast<long long>(coordinates_[axis]) * geometry_.strides[Array][axis];
    }
    return (T*)address;
  }

 private:
  const Geometry<Rank, Arrays>& geometry_;
  Index coordinates_[Rank];
};

// Stands in for a pointer in a user's element-wise kernel: `view[i]` counts in C order.
template <class T, int Rank>
struct View {
  T* first;
  Geometry<Rank, 1> geometry;

  __device__ T& operator[](unsigned long long index) const {
    return *Position<unsigned long long, Rank, 1>(geometry, index).template in<0>(first);
  }
};

}  // namespace cudrive
