#pragma once

#include <filesystem>

// Whether a program on this machine is in the middle of writing a file. All are thread-safe.
//
// The kernel answers exactly, by granting or denying a lease, but only to the file's owner or to
// root. For other files, the answer is whether inotify has told of an open, a write and no close.

namespace stampede {

// Follows symbolic links. False if it cannot be told. From now on, the file's folder is followed.
bool HasWriter(const std::filesystem::path& file);

// Follows the writes in `folder` from now on.
void FollowWriters(const std::filesystem::path& folder);

// Takes in what the kernel has told, of which it keeps only so much. Costs one system call.
void CatchUpOnWriters();

}  // namespace stampede
