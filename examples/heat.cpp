// The heat equation on a plate, whose rows are shared out among MPI ranks. Each rank takes the
// device that the configuration selects; local_rank.json gives each its own.
//
//   mpirun -n 2 heat
#include <cubist/cubist.hpp>

#include <mpi.h>

#include <algorithm>
#include <cstdio>

using namespace cubist;

namespace {

constexpr int rows = 97, columns = 128, steps = 200;

/// Both have a row more above and below. Outside the plate it is 0 degrees.
void diffuse(View<const f32, 2> now, View<f32, 2> next) {
  const U32 row = 1 + absolute_pos() / columns, column = absolute_pos() % columns;
  const auto at = [&](int down, int across) {
    return now.read_checked({row + down, column + across});
  };
  next[{row, column}] =
      at(0, 0) + 0.2f * (at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1) - 4 * at(0, 0));
}

/// Gives a row to one neighbour, and takes one from the other.
void pass_on(const Buffer<f32>& given, int to, const Buffer<f32>& taken, int from, MPI_Comm ranks) {
  const std::vector<f32> sent = given.read();
  std::vector<f32> received(columns);
  MPI_Sendrecv(sent.data(), columns, MPI_FLOAT, to, 0, received.data(), columns, MPI_FLOAT, from, 0,
               ranks, MPI_STATUS_IGNORE);
  taken.write(received);
}

/// Gives the whole plate, on every rank.
std::vector<f32> solve(const Device& device, MPI_Comm ranks) {
  int rank = 0, count = 0;
  MPI_Comm_rank(ranks, &rank);
  MPI_Comm_size(ranks, &count);
  const int above = rank > 0 ? rank - 1 : MPI_PROC_NULL,
            below = rank + 1 < count ? rank + 1 : MPI_PROC_NULL;
  const auto start = [&](int of) { return static_cast<std::size_t>(rows * of / count); };
  const std::size_t first = start(rank), height = start(rank + 1) - first;

  std::vector<f32> plate(std::size_t{rows} * columns);
  for (std::size_t i = 0; i < plate.size(); ++i) plate[i] = i * 7 % 31 < 3 ? 100 : 0;
  Buffer<f32> now = device.zeros<f32>((height + 2) * columns), next = device.zeros<f32>(now.size());
  const auto row = [&](std::size_t i) { return now.slice(i * columns, columns); };
  now.slice(columns, height * columns)
      .write(std::span(plate).subspan(first * columns, height * columns));

  for (int step = 0; step < steps; ++step) {
    pass_on(row(1), above, row(height + 1), below, ranks);
    pass_on(row(height), below, row(0), above, ranks);
    device.launch<diffuse>(units(height * columns), now.tensor({height + 2, columns}),
                           next.tensor({height + 2, columns}));
    std::swap(now, next);
  }

  std::ranges::fill(plate, 0);
  now.slice(columns, height * columns)
      .read(std::span(plate).subspan(first * columns, height * columns));
  MPI_Allreduce(MPI_IN_PLACE, plate.data(), rows * columns, MPI_FLOAT, MPI_SUM, ranks);
  return plate;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  try {
    const Device device = Device::select();
    const std::vector<f32> together = solve(device, MPI_COMM_WORLD),
                           alone = solve(device, MPI_COMM_SELF);
    std::printf("%s: %.3f degrees in the middle, which %s one rank's result\n",
                device.info().id.c_str(), double{together[together.size() / 2 + columns / 2]},
                together == alone ? "is" : "is not");
    MPI_Finalize();
    return together == alone ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return MPI_Abort(MPI_COMM_WORLD, 1);
  }
}
