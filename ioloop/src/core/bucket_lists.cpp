#include "core/bucket_lists.hpp"

#include <algorithm>

namespace ioloop::detail {

void BucketLists::reserve(std::size_t values, std::size_t stacks) {
  // Each stack may end in a block that is not full, and the first block is never used.
  const std::size_t blocks = values / (block_size - 1) + std::min(values, stacks) + 1;
  const std::size_t old_size = cells_.size();
  cells_.resize(std::max(old_size, blocks * block_size));
  for (std::size_t block = old_size; block < cells_.size(); block += block_size) {
    cells_[block] = free_block_;
    free_block_ = static_cast<Cell>(block);
  }
}

}  // namespace ioloop::detail
