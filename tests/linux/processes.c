// fork, exec and wait, job control, and a process's view of itself.
#include "check.h"
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/resource.h>

extern char **environ;
static char *self, text[1 << 16];

static char *contents(const char *path) {
  int fd = open(path, O_RDONLY);
  ssize_t length = 0;
  for (ssize_t count; (count = read(fd, text + length, sizeof text - 1 - length)) > 0;)
    length += count;
  close(fd);
  text[length] = 0;
  return text;
}

static void starting_programs(void) {
  char *arguments[] = {"other name", "41", 0};
  CHECK(dup2(1, 20) == 20 && dup3(1, 21, O_CLOEXEC) == 21);
  pid_t child = vfork();
  if (child == 0)
    _exit(execv("/proc/self/exe", arguments));
  CHECK(status_of(child) == 42);
  CHECK(posix_spawn(&child, self, 0, 0, arguments, environ) == 0 && status_of(child) == 42);
  CHECK(posix_spawn(&child, "missing", 0, 0, arguments, environ) == ENOENT);
  CHECK(WEXITSTATUS(system("exit 3")) == 3);
  FILE *script = fopen("script", "w");
  CHECK(fputs("#!/bin/sh -e\necho $0 $1\n", script) >= 0 && fclose(script) == 0);
  FAILS(execv("./script", arguments), EACCES);
  CHECK(chmod("script", 0755) == 0 && (script = popen("./script word", "r")) && fgets(text, 99, script));
  CHECK(!strcmp(text, "./script word\n") && pclose(script) == 0);
}

static void waiting(void) {
  int status;
  siginfo_t info;
  pid_t child = fork();
  while (child == 0)
    pause();
  CHECK(setpgid(child, 0) == 0 && getpgid(child) == child && waitpid(-1, &status, WNOHANG) == 0);
  CHECK(kill(child, SIGSTOP) == 0 && waitpid(child, &status, WUNTRACED) == child && WSTOPSIG(status) == SIGSTOP);
  CHECK(kill(child, SIGCONT) == 0 && waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
  CHECK(kill(-child, SIGTERM) == 0 && waitid(P_PID, child, &info, WEXITED | WNOWAIT) == 0);
  CHECK(info.si_code == CLD_KILLED && info.si_pid == child && status_of(child) == 128 + SIGTERM);
  FAILS(wait(0), ECHILD);
  signal(SIGCHLD, SIG_IGN);
  if (fork() == 0)
    _exit(0);
  FAILS(wait(0), ECHILD);
  signal(SIGCHLD, SIG_DFL);
}

static void own_entries(void) {
  char expected[4096];
  CHECK(!strcmp(contents("/proc/self/cmdline"), self) && atoi(contents("/proc/self/stat")) == getpid());
  CHECK(realpath(self, expected) && !strcmp(realpath("/proc/self/exe", text), expected));
  CHECK(strstr(contents("/proc/self/maps"), expected) && strstr(text, "[stack]"));
  CHECK(dup2(open("script", O_RDONLY), 30) == 30 && !strncmp(contents("/dev/fd/30"), "#!", 2));
  FAILS(open("/proc/self/fd/31", O_RDONLY), ENOENT);
  CHECK(getauxval(AT_PAGESZ) == 4096 && !strcmp((char *)getauxval(AT_EXECFN), self));
  pthread_attr_t attributes;
  void *stack;
  size_t size;
  CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0 && !pthread_attr_getstack(&attributes, &stack, &size));
  CHECK((uintptr_t)expected - (uintptr_t)stack < size);
}

static void limits(void) {
  CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0);
  while (dup(1) >= 0) {
  }
  CHECK(errno == EMFILE && fcntl(31, F_GETFD) == 0);
}

int main(int count, char **arguments) {
  if (count > 1)
    return atoi(arguments[1]) + (fcntl(20, F_GETFD) == 0 && fcntl(21, F_GETFD) == -1);
  self = arguments[0];
  RUN(starting_programs);
  RUN(waiting);
  RUN(own_entries);
  RUN(limits);
}
