#pragma once

namespace stampede::engine::gpu::rns {

// How a kernel spends a multiprocessor's registers and shared memory. No field changes a result.
struct Shape {
  int bits;  // Of the longest prime.
  int warps;
  int entries;  // Of the window table.
  // Of an entry's pairs of words, how many lie in shared and in global memory, and not in
  // registers.
  int shared_pairs, global_pairs = 0;
  // Each extension's columns are computed in this many parts, `buffers` of them under way at once.
  int chunks_to_b, chunks_to_a;
  int buffers = 1;
  // All rows share a prime, which is folded into the first matrix. That saves two products in each
  // channel, but makes the matrix secret, so it must be in shared memory.
  bool one_key = false;
  bool for_wgmma = false;            // The order of the matrices' bytes. Needs both to be shared.
  int shared_matrices = 2;           // So many, from the first. The rest are in global memory.
  bool factors_in_registers = true;  // Otherwise in global memory. Unused with one key.
  bool moduli_in_registers = false;  // Otherwise in shared memory.
};

}  // namespace stampede::engine::gpu::rns
