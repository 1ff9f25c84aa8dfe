#pragma once

#include "commands.hpp"

#include <span>

/// Secondary command buffers, each short enough for one submission.
struct cubist_graph {
  struct Part {
    cubist::vulkan::Commands commands;
    double units = 0;
  };

  cubist_graph(const cubist::vulkan::Device& device, std::span<const cubist_launch* const> steps);

  std::vector<Part> parts;
};
