// Written by coefficients.sollya.
#pragma once

#include <array>

namespace cubist::lower::math {

template <class T>
struct Coefficients;

template <>
struct Coefficients<float> {
  using T = float;

  static constexpr T log_2_high = 0x1.62e4p-1;
  static constexpr T log_2_low = 0x1.7f7d1cp-20;
  static constexpr T log2_e = 0x1.715476p0;
  static constexpr T sqrt_half = 0x1.6a09e6p-1;

  // Past these, e^x is 0 or infinite.
  static constexpr T exp_lowest = -0x1.a4p6;
  static constexpr T exp_highest = 0x1.64p6;
  // Its error is below 2^-27.
  static constexpr std::array<T, 7> exp{0x1p0,         0x1p0,        0x1.fffff6p-2, 0x1.555484p-3,
                                        0x1.555cd8p-5, 0x1.1242ep-7, 0x1.679bb8p-10};

  // 2 atanh(s) = 2 s + s^3 P(s^2)
  // Its error is below 2^-28.
  static constexpr std::array<T, 3> log{0x1.55555cp-1, 0x1.997b7ep-2, 0x1.2efc6p-2};

  // Below 1, erf(x) = x + x P(x^2).
  // Its error is below 2^-29.
  static constexpr std::array<T, 7> erf_near{0x1.06eba8p-3,  -0x1.81274p-2, 0x1.ce2d52p-4,
                                             -0x1.b7fec4p-6, 0x1.542fecp-8, -0x1.a5197ap-11,
                                             0x1.4c5cb4p-14};
  // From there, erfc(x) = P(x - centre).
  // Its error is below 2^-25.
  static constexpr std::array<T, 13> erf_far{
      0x1.aab2e2p-12,  -0x1.1d7c3ep-9,  0x1.64f3a6p-8,   -0x1.11b80cp-7,  0x1.1a4e94p-7,
      -0x1.8ffb42p-8,  0x1.7161f2p-9,   -0x1.2b0d08p-11, -0x1.2c6c0ap-12, 0x1.247774p-12,
      -0x1.038f4cp-14, -0x1.6113f8p-16, 0x1.321df2p-17};
  static constexpr T erf_centre = 0x1.4p1;
  // Past this, erf(x) is 1 to within a rounding.
  static constexpr T erf_highest = 0x1.fp1;

  // Below the split, tanh(x) = x + x^3 P(x^2).
  static constexpr T tanh_split = 0x1.4p-1;
  // Its error is below 2^-25.
  static constexpr std::array<T, 5> tanh{-0x1.555552p-2, 0x1.110e16p-3, -0x1.b92674p-5,
                                         0x1.5813cp-6, -0x1.8ff18p-8};
};

template <>
struct Coefficients<double> {
  using T = double;

  static constexpr T log_2_high = 0x1.62e42fefa4p-1;
  static constexpr T log_2_low = -0x1.8432a1b0e2634p-43;
  static constexpr T log2_e = 0x1.71547652b82fep0;
  static constexpr T sqrt_half = 0x1.6a09e667f3bcdp-1;

  // Past these, e^x is 0 or infinite.
  static constexpr T exp_lowest = -0x1.75p9;
  static constexpr T exp_highest = 0x1.63p9;
  // Its error is below 2^-57.
  static constexpr std::array<T, 12> exp{0x1p0,
                                         0x1p0,
                                         0x1.000000000000dp-1,
                                         0x1.5555555555513p-3,
                                         0x1.555555554f84cp-5,
                                         0x1.1111111121515p-7,
                                         0x1.6c16c1874e358p-10,
                                         0x1.a01a014e4ba21p-13,
                                         0x1.a019922a8da44p-16,
                                         0x1.71ded1cac7efep-19,
                                         0x1.28b459cfab257p-22,
                                         0x1.ae0954fbce264p-26};

  // 2 atanh(s) = 2 s + s^3 P(s^2)
  // Its error is below 2^-57.
  static constexpr std::array<T, 7> log{
      0x1.5555555555558p-1, 0x1.9999999995239p-2, 0x1.2492492e0c875p-2, 0x1.c71c62bf42ed7p-3,
      0x1.7462bfebe82c3p-3, 0x1.39fce62a85a8ap-3, 0x1.2b6a94c86a92fp-3};

  // Below 1, erf(x) = x + x P(x^2).
  // Its error is below 2^-56.
  static constexpr std::array<T, 12> erf_near{
      0x1.06eba8214db68p-3,  -0x1.812746b0379b5p-2,  0x1.ce2f21a040b02p-4,  -0x1.b82ce311f7069p-6,
      0x1.565bccf908894p-8,  -0x1.c02db03ff6859p-11, 0x1.f9a2bb4bba0e4p-14, -0x1.f4ca5bb2856d7p-17,
      0x1.b9807f2338879p-20, -0x1.5c0bc3130e1c1p-23, 0x1.d73d744d5602cp-27, -0x1.ac1a4196deacbp-31};
  // From there, erfc(x) = P(x - centre) exp(-x^2).
  // Its error is below 2^-56.
  static constexpr std::array<T, 21> erf_far{
      0x1.b5d8780f956b2p-2,  -0x1.17c4e3f17bf81p-2,  0x1.3c27283c2bb81p-3,  -0x1.44837f8784961p-4,
      0x1.33cad0c47557dp-5,  -0x1.10fceed62d1c2p-6,  0x1.c8cb54d2b0fp-8,    -0x1.6af068f6e892fp-9,
      0x1.134711bae5dafp-10, -0x1.9021bb94f600fp-12, 0x1.17161130277ebp-13, -0x1.747fbcb0544d3p-15,
      0x1.d65f0927d72f3p-17, -0x1.12b09d65c1e93p-18, 0x1.1edbeaa37c576p-20, -0x1.00bd4e37795b9p-22,
      0x1.772b285ee24b7p-25, -0x1.a6b188c252ec1p-28, 0x1.54483afd69e3ap-31, -0x1.59622b02dda41p-35,
      0x1.4a0a5f1ef2f77p-40};
  static constexpr T erf_centre = 0x1p0;
  // Past this, erf(x) is 1 to within a rounding.
  static constexpr T erf_highest = 0x1.7cp2;

  // Below the split, tanh(x) = x + x^3 P(x^2).
  static constexpr T tanh_split = 0x1.4p-1;
  // Its error is below 2^-59.
  static constexpr std::array<T, 12> tanh{
      -0x1.5555555555555p-2,  0x1.1111111111036p-3,  -0x1.ba1ba1ba07e1bp-5,  0x1.664f487c5be94p-6,
      -0x1.226e343bbd1fep-7,  0x1.d6d391ed56762p-9,  -0x1.7d9ef943b89eep-10, 0x1.3522efdb9c69p-11,
      -0x1.f216a782ec9aap-13, 0x1.83a67ded716c7p-14, -0x1.047a13f40a71fp-15, 0x1.aec8dd016a72p-18};
};

}  // namespace cubist::lower::math
