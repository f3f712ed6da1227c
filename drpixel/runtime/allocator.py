"""Settings of the C library's memory allocator, for processes that render pages."""

# Without these, glibc returns each page's memory to the kernel and has it zeroed again for the next.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}
