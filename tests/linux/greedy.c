// Takes more and more of what its argument names. It stops by itself, so a limit that fails harms nothing.
#include "check.h"
#include <sys/shm.h>

enum { ROUNDS = 300, MIB = 1 << 20 };

static void *wait_for_ever(void *unused) {
  for (;;)
    pause();
}

static void take(const char *what, int round) {
  static char text[4096];
  char name[32];
  pthread_t thread;
  sprintf(name, "file%d", round);
#define WHEN(word) if (strcmp(what, word) == 0)
  WHEN("threads") pthread_create(&thread, NULL, wait_for_ever, NULL);
  WHEN("children") if (fork() == 0) {
    sleep(20);
    _exit(0);
  }
  WHEN("heap") memset(mmap(NULL, MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, MIB);
  WHEN("shared") munmap(mmap(NULL, MIB, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), MIB - 4096);
  WHEN("segments") shmget(IPC_PRIVATE, MIB, 0600);
  WHEN("memfd") posix_fallocate(memfd_create("", 0), 0, MIB);
  WHEN("text") CHECK(write(1, memset(text, 'x', sizeof text), sizeof text) > 0);
  WHEN("names") close(creat(name, 0600));
  WHEN("holes") CHECK(pwrite(creat("file", 0600), "x", 1, (off_t)round << 20) == 1);
  WHEN("length") CHECK(ftruncate(creat("file", 0600), (off_t)round << 20) == 0);
  WHEN("nameless") CHECK(write(open(".", O_TMPFILE | O_WRONLY, 0600), text, sizeof text) > 0);
  // This gives back what it takes.
  WHEN("nothing") {
    munmap(mmap(NULL, MIB, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), MIB);
    CHECK(pthread_create(&thread, NULL, (void *(*)(void *))getpid, NULL) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(write(open("/dev/null", O_WRONLY), text, sizeof text) > 0);
  }
}

int main(int argc, char **argv) {
  for (int round = 0; round < ROUNDS; round++)
    take(argv[1], round);
  // A supervisor needs time to notice.
  sleep(20);
}
