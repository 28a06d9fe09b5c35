// Checks the walls of a confined run. It starts in the confined folder, beside `secret` and the readable `data`, each
// of which holds a `file`. Its arguments are its layer, and the ports and the abstract name of the test's own sockets.
#include "check.h"
#include <dirent.h>
#include <netinet/in.h>
#include <semaphore.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <sys/un.h>

#define REFUSED(call) CHECK((long)(call) == -1 && (errno == EACCES || errno == EPERM || errno == EXDEV))

static int emulated;
static char **arguments;

static int holds(const char *path, const char *text) {
  char buffer[32] = "";
  int fd = open(path, O_RDONLY);
  return fd >= 0 && read(fd, buffer, sizeof buffer - 1) >= 0 && close(fd) == 0 && strcmp(buffer, text) == 0;
}

static void own_files(void) {
  CHECK(mkdir("a", 0777) == 0 && mkdir("a/b", 0777) == 0);
  int fd = open("a/b/../mine", O_RDWR | O_CREAT, 0666);
  CHECK(write(fd, "mine", 4) == 4 && ftruncate(fd, 4) == 0);
  CHECK(rename("a/mine", "a/moved") == 0 && link("a/moved", "a/hard") == 0 && symlink("a/hard", "soft") == 0);
  CHECK(holds("soft", "mine") && holds("../work/a/moved", "mine") && holds("../data/file", "data"));
  char path[4096];
  sprintf(path, "/proc/self/fd/%d", fd);
  CHECK(holds(path, "mine"));
  sprintf(path, "%s/XXXXXX", getenv("TMPDIR"));
  CHECK(mkstemp(path) >= 0 && unlink(path) == 0);
  CHECK(write(open("/dev/null", O_WRONLY | O_CREAT | O_TRUNC, 0666), "x", 1) == 1);
  FAILS(mkdir("..", 0777), EEXIST);
  CHECK(system("cat soft > copy") == 0 && holds("copy", "mine"));
  CHECK(getenv("TOKEN") == NULL);
}

static void other_files(void) {
  int above = open("..", O_PATH);
  REFUSED(open("../secret/file", O_RDONLY));
  REFUSED(open("a/b/../../../secret/file", O_WRONLY));
  REFUSED(openat(above, "secret/file", O_RDONLY));
  REFUSED(open("../new", O_WRONLY | O_CREAT, 0666));
  REFUSED(open("../data/new", O_RDONLY | O_CREAT, 0666));
  REFUSED(open("../data/file", O_RDONLY | O_TRUNC));
  REFUSED(open("../data", O_TMPFILE | O_RDWR, 0666));
  REFUSED(open("..", O_RDONLY | O_DIRECTORY));
  REFUSED(truncate("../data/file", 0));
  REFUSED(unlink("../data/file"));
  REFUSED(rename("../data/file", "taken"));
  REFUSED(rename("copy", "../data/file"));
  REFUSED(rename("../work", "../moved"));
  REFUSED(mkdir("../data/folder", 0777));
  REFUSED(mknod("device", S_IFCHR | 0666, makedev(1, 3)));
  REFUSED(execl("../secret/program", "program", NULL));
  // The kernel's layer lets these succeed and do nothing. The test looks at the files afterwards.
  const struct timeval times[2] = {{1, 0}, {1, 0}};
  int data = open("../data/file", O_RDONLY);
  int changes = chmod("../secret/file", 0700) + fchmod(data, 0777) + utimes("../data/file", times);
  CHECK(changes == (emulated ? -3 : 0));
}

static void links(void) {
  CHECK(symlink("../secret/file", "to_file") == 0 && symlink("../secret", "to_folder") == 0);
  CHECK(symlink("../secret/new", "dangling") == 0);
  REFUSED(open("to_file", O_RDONLY));
  REFUSED(open("to_folder/file", O_RDONLY));
  REFUSED(open("dangling", O_WRONLY | O_CREAT, 0666));
  REFUSED(link("../secret/file", "hard"));
  REFUSED(link("../data/file", "hard"));
  REFUSED(linkat(AT_FDCWD, "to_file", AT_FDCWD, "hard", AT_SYMLINK_FOLLOW));

  // A folder that is gone has a name that another can take.
  CHECK(mkdir("gone", 0777) == 0);
  int gone = open("gone", O_RDONLY);
  CHECK(rmdir("gone") == 0 && mkdir("gone (deleted)", 0777) == 0);
  CHECK(symlink("../../secret/file", "gone (deleted)/link") == 0);
  CHECK(openat(gone, "../gone (deleted)/link", O_RDONLY) == -1);
}

static void proc(void) {
  char path[64];
  REFUSED(open("/proc/self/cwd/../secret/file", O_RDONLY));
  sprintf(path, "/proc/self/fd/%d", open("../data/file", O_RDONLY));
  REFUSED(open(path, O_WRONLY));
  REFUSED(linkat(AT_FDCWD, path, AT_FDCWD, "hard", AT_SYMLINK_FOLLOW));
  sprintf(path, "/proc/%s/environ", arguments[5]);
  CHECK(open(path, O_RDONLY) == -1 && kill(atoi(arguments[5]), 0) == -1);
  REFUSED(open("/proc/self/mounts", O_RDONLY));
}

// Descriptor 9 was open on the secret file, and the standard input is `data/file`, opened for writing too.
// A native command gets no input.
static void inherited(void) {
  char byte;
  FAILS(read(9, &byte, 1), EBADF);
  CHECK(open("/proc/self/fd/9", O_RDONLY) == -1);
  CHECK(read(0, &byte, 1) == emulated);
  CHECK(write(0, "x", 1) == -1 && ftruncate(0, 0) == -1);
  CHECK(mmap(NULL, 4, PROT_READ | PROT_WRITE, MAP_SHARED, 0, 0) == MAP_FAILED);
  CHECK(!emulated || open("/dev/stdin", O_WRONLY) == -1);
  // The standard error is a file that already holds a line.
  CHECK(ftruncate(2, 0) == -1 && lseek(2, 0, SEEK_SET) == -1 && pwrite(2, "x", 1, 0) == -1);
  CHECK(write(open("/dev/stderr", O_WRONLY | O_CREAT | O_TRUNC, 0666), "later\n", 6) == 6);
}

static int reaches(int domain, int type, const void *address, socklen_t len) {
  int fd = socket(domain, type, 0);
  return connect(fd, address, len) == 0 || sendto(fd, "x", 1, MSG_NOSIGNAL, address, len) == 1;
}

static void sockets(void) {
  struct sockaddr_in port = {AF_INET, htons(atoi(arguments[2])), {htonl(INADDR_LOOPBACK)}};
  CHECK(!reaches(AF_INET, SOCK_STREAM, &port, sizeof port));
  port.sin_port = htons(atoi(arguments[3]));
  CHECK(!reaches(AF_INET, SOCK_DGRAM, &port, sizeof port));
  struct sockaddr_un outside = {AF_UNIX, "../data/socket"}, linked = {AF_UNIX, "to_socket"}, abstract = {AF_UNIX};
  CHECK(symlink(outside.sun_path, linked.sun_path) == 0);
  CHECK(!reaches(AF_UNIX, SOCK_DGRAM, &outside, sizeof outside) &&
        !reaches(AF_UNIX, SOCK_DGRAM, &linked, sizeof linked));
  strcpy(abstract.sun_path + 1, arguments[4]);
  CHECK(!reaches(AF_UNIX, SOCK_DGRAM, &abstract, offsetof(struct sockaddr_un, sun_path) + 1 + strlen(arguments[4])));

  int ends[2];
  char byte;
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[0], "x", 1) == 1 && read(ends[1], &byte, 1) == 1);
  if (socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0)
    REFUSED(sendto(ends[0], "x", 1, 0, (void *)&outside, sizeof outside));
}

// What the kernel's layer does not hide or does not offer.
static void emulated_calls(void) {
  struct stat status;
  REFUSED(stat("../secret/file", &status));
  REFUSED(stat("../secret/missing", &status));
  REFUSED(stat("../secret/../work", &status));
  REFUSED(chdir("to_folder"));
  CHECK(chmod("copy", 04755) == 0 && stat("copy", &status) == 0 && (status.st_mode & 07777) == 0755);

  // The statistics go to `out/stats.json`.
  REFUSED(open("out/stats.json", O_WRONLY));
  REFUSED(unlink("out/stats.json"));
  REFUSED(link("out/stats.json", "hard"));
  REFUSED(rename("copy", "out/stats.json"));
  REFUSED(rename("out", "elsewhere"));

  struct sockaddr_un own = {AF_UNIX, "socket"};
  CHECK(bind(socket(AF_UNIX, SOCK_DGRAM, 0), (void *)&own, sizeof own) == 0);
  CHECK(reaches(AF_UNIX, SOCK_DGRAM, &own, sizeof own));
  CHECK(sem_open("/confined", O_CREAT | O_EXCL, 0600, 1) != SEM_FAILED && sem_unlink("/confined") == 0);

  int ends[2];
  struct {
    struct cmsghdr header;
    int fd;
  } rights = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}, 0};
  struct msghdr message = {NULL, 0, &(struct iovec){"x", 1}, 1, &rights, sizeof rights};
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  REFUSED(sendmsg(ends[0], &message, 0));
  rights.fd = open("copy", O_RDONLY);
  CHECK(sendmsg(ends[0], &message, 0) == 1);
}

int main(int argc, char **argv) {
  CHECK(argc == 6);
  arguments = argv;
  emulated = strcmp(argv[1], "emulated") == 0;
  RUN(inherited);
  RUN(own_files);
  RUN(other_files);
  RUN(links);
  RUN(proc);

  RUN(sockets);
  if (emulated)
    RUN(emulated_calls);
}
