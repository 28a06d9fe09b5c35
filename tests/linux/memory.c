// The break and mappings, of memory and of files.
#include "check.h"
#include <sys/resource.h>

enum { PAGE = 4096, RW = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

// The status of a child that reads, or writes, one byte.
static int touch(volatile char *address, int writes) {
  pid_t child = fork();
  if (child == 0)
    _exit(writes ? (*address = 0) : *address * 0);
  return status_of(child);
}

static void anonymous(void) {
  char *pages = mmap(0, 4 * PAGE, RW, ANONYMOUS, -1, 0);
  memset(pages, 7, 4 * PAGE);
  CHECK(munmap(pages + PAGE, PAGE) == 0 && mprotect(pages, PAGE, PROT_READ) == 0);
  CHECK(touch(pages, 0) == 0 && touch(pages, 1) == 128 + SIGSEGV && touch(pages + PAGE, 0) == 128 + SIGSEGV);
  FAILS(mprotect(pages, 2 * PAGE, PROT_READ), ENOMEM);
  FAILS(mmap(pages, PAGE, RW, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
  FAILS(mmap(0, 0, RW, ANONYMOUS, -1, 0), EINVAL);
  FAILS(mmap(0, (size_t)-2 * PAGE, RW, ANONYMOUS, -1, 0), ENOMEM);
  CHECK(madvise(pages + 2 * PAGE, PAGE, MADV_DONTNEED) == 0 && pages[2 * PAGE] == 0 && pages[3 * PAGE] == 7);
}

static void growing(void) {
  size_t size = PAGE;
  char *block = mmap(0, size, RW, ANONYMOUS, -1, 0);
  for (; size < 32 << 20; size *= 2) {
    block[size - 1] = 1;
    CHECK(mmap(0, PAGE, RW, ANONYMOUS, -1, 0) != MAP_FAILED);
    CHECK((block = mremap(block, size, 2 * size, MREMAP_MAYMOVE)) != MAP_FAILED);
    CHECK(block[PAGE - 1] == 1 && block[size - 1] == 1 && block[size] == 0);
  }
  CHECK(mremap(block, size, PAGE, 0) == block && touch(block + PAGE, 0) == 128 + SIGSEGV);
  char *end = (char *)syscall(SYS_brk, 0);
  CHECK((char *)syscall(SYS_brk, end + 9 * PAGE) == end + 9 * PAGE && touch(end + 8 * PAGE, 1) == 0);
}

static void sharing(void) {
  volatile int *shared = mmap(0, PAGE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0), private = 1;
  pid_t child = fork();
  if (child == 0)
    _exit(*shared = private = 2);
  CHECK(status_of(child) == 2 && *shared == 2 && private == 1);
}

static void of_files(void) {
  char byte;
  int fd = open("mapped", O_RDWR | O_CREAT, 0644);
  CHECK(write(fd, "abc", 3) == 3);
  char *copy = mmap(0, 2 * PAGE, RW, MAP_PRIVATE, fd, 0), *view = mmap(0, 2 * PAGE, RW, MAP_SHARED, fd, 0);
  copy[0] = 'x', view[1] = 'y';
  CHECK(view[0] == 'a' && pread(fd, &byte, 1, 1) == 1 && byte == 'y' && copy[3] == 0);
  CHECK(touch(copy + PAGE, 0) == 128 + SIGBUS && touch(view + PAGE, 0) == 128 + SIGBUS);
  CHECK(pwrite(fd, "z", 1, PAGE) == 1 && view[PAGE] == 'z');
  CHECK(ftruncate(fd, 0) == 0 && touch(view, 0) == 128 + SIGBUS);
  FAILS(mmap(0, PAGE, RW, MAP_SHARED, open("mapped", O_RDONLY), 0), EACCES);
  CHECK(pwrite(fd, "e", 1, (64 << 20) - 1) == 1);
  char *large = mmap(0, 64 << 20, RW, MAP_PRIVATE, fd, 0);
  large[PAGE] = 5;
  pid_t child = fork();
  if (child == 0)
    _exit(large[PAGE] + large[(64 << 20) - 1]);
  CHECK(status_of(child) == 5 + 'e');
}

static void new_code(void) {
  unsigned char *code = mmap(0, PAGE, RW | PROT_EXEC, ANONYMOUS, -1, 0);
  for (int value = 1; value <= 2; value++) {
    memcpy(code, (unsigned char[]){0xb8, value, 0, 0, 0, 0xc3}, 6);
    CHECK(((int (*)(void))code)() == value);
  }
}

static int descend(int depth) {
  volatile char room[PAGE];
  room[0] = 1;
  return depth ? descend(depth - 1) + room[0] : 0;
}

static void a_raised_stack_limit(void) {
  struct rlimit limit;
  CHECK(getrlimit(RLIMIT_STACK, &limit) == 0);
  limit.rlim_cur = 32 << 20;
  CHECK(setrlimit(RLIMIT_STACK, &limit) == 0 && descend(3000) == 3000);
}

int main(void) {
  RUN(anonymous);
  RUN(growing);
  RUN(sharing);
  RUN(of_files);
  RUN(new_code);
  RUN(a_raised_stack_limit);
}
