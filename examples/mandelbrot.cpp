// Draws the Mandelbrot set: mandelbrot [FILE.ppm]
#include <cubist/cubist.hpp>

#include <cstdio>
#include <fstream>

using namespace cubist;

namespace {

constexpr u32 width = 1600, height = 1200, most_steps = 1000;

/// How many steps the point takes to escape, with a fraction that smooths the bands.
F32 escape_time(const F32& real, const F32& imaginary) {
  F32 x, y;
  U32 steps;
  While (steps < most_steps && x * x + y * y < 256) {
    const F32 next_x = x * x - y * y + real;
    y = 2 * x * y + imaginary;
    x = next_x;
    ++steps;
  }
  return select(steps < most_steps, F32(steps) + 3 - log2(log2(x * x + y * y)), 0);
}

/// The picture is {row, column, red or green or blue}.
void draw(View<u8, 3> picture, F32 left, F32 top, F32 pixel_size) {
  const U32 row = absolute_pos_y(), column = absolute_pos_x();
  const F32 time = escape_time(left + F32(column) * pixel_size, top - F32(row) * pixel_size);
  for (u32 colour = 0; colour < 3; ++colour) {
    const F32 wave = sin(sqrt(time) * (0.22f + 0.05f * static_cast<f32>(colour * colour)));
    picture.write_checked({row, column, colour}, U8(255 * wave * wave));
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const char* const name = argc > 1 ? argv[1] : "mandelbrot.ppm";
  if (argc > 2 || name[0] == '-') throw std::invalid_argument("usage: mandelbrot [FILE.ppm]");
  const Device device = Device::select();
  const TensorBuffer<u8> picture = device.alloc_tensor<u8>({height, width, 3});
  const Grid grid{.cube_count = {width / 32, height / 4}, .cube_dim = {32, 4}};
  device.launch<draw>(grid, picture, -2.3f, 1.2f, 2.4f / height);

  const std::vector<u8> pixels = picture.read();
  std::ofstream file(name, std::ios::binary);
  file << "P6\n" << width << ' ' << height << "\n255\n";
  file.write(reinterpret_cast<const char*>(pixels.data()), std::ssize(pixels));
  if (!file.flush()) {
    std::perror(name);
    return 1;
  }
  std::printf("wrote %s, on %s\n", name, device.info().id.c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
