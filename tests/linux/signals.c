// Handlers, masks, alternate stacks, interrupted calls and timers.
#include "check.h"
#include <fenv.h>
#include <setjmp.h>
#include <sys/time.h>
#include <ucontext.h>

static volatile sig_atomic_t count;
static siginfo_t last;
static sigjmp_buf escape;
static int ends[2];

static void handle(int signal, void (*handler)(), int flags) {
  CHECK(sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, 0) == 0);
}

static void note(int signal, siginfo_t *info, void *context) { count++, last = *info; }
static void disturb(int signal) { count++, fesetround(FE_UPWARD); }
static void feed(int signal) { count += write(ends[1], "", 1); }
static void leave(int signal, siginfo_t *info, void *context) { last = *info, siglongjmp(escape, 1); }
static void ring(long first, long again) { setitimer(ITIMER_REAL, &(struct itimerval){{0, again}, {0, first}}, 0); }

static void masks_and_queues(void) {
  sigset_t set, old, pending;
  sigemptyset(&set), sigaddset(&set, SIGUSR1), sigaddset(&set, SIGRTMIN);
  handle(SIGUSR1, note, SA_SIGINFO), handle(SIGRTMIN, note, SA_SIGINFO);
  CHECK(sigprocmask(SIG_BLOCK, &set, &old) == 0);
  for (int value = 1; value <= 2; value++)
    CHECK(raise(SIGUSR1) == 0 && sigqueue(getpid(), SIGRTMIN, (union sigval){value}) == 0);
  CHECK(count == 0 && sigpending(&pending) == 0 && sigismember(&pending, SIGUSR1));
  FAILS(sigsuspend(&old), EINTR);
  CHECK(count == 3 && sigprocmask(SIG_BLOCK, 0, &pending) == 0 && sigismember(&pending, SIGUSR1));
  CHECK(sigqueue(getpid(), SIGRTMIN, (union sigval){9}) == 0 && sigwaitinfo(&set, &last) == SIGRTMIN);
  CHECK(last.si_value.sival_int == 9 && last.si_pid == getpid() && last.si_code == SI_QUEUE);
  FAILS(sigtimedwait(&set, 0, &(struct timespec){0, 1000}), EAGAIN);
  FAILS(sigaction(SIGKILL, &(struct sigaction){.sa_handler = SIG_IGN}, 0), EINVAL);
}

static void state_survives_a_handler(void) {
  handle(SIGVTALRM, disturb, 0);
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 100}, {0, 100}}, 0);
  long double sum = 0;
  long steps = 0;
  for (count = 0; count < 3; steps++)
    sum += 0.5L;
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, 0);
  CHECK(sum * 2 == steps && fegetround() == FE_TONEAREST);
}

static void interrupted_calls(void) {
  char byte;
  struct timespec left;
  CHECK(pipe(ends) == 0);
  handle(SIGALRM, feed, SA_RESTART), ring(20000, 0);
  CHECK(read(ends[0], &byte, 1) == 1);
  // It rings again and again, since a busy host may not reach the call before the first time.
  handle(SIGALRM, note, SA_SIGINFO), ring(20000, 20000);
  FAILS(read(ends[0], &byte, 1), EINTR);
  FAILS(nanosleep(&(struct timespec){100, 0}, &left), EINTR);
  ring(0, 0);
  CHECK(left.tv_sec >= 90 && left.tv_sec < 100 && alarm(50) == 0 && alarm(0) == 50);
}

static int recurse(volatile int depth) {
  volatile char room[1000];
  room[0] = 0;
  return depth < 0 ? 0 : recurse(depth + 1) + room[0];
}

static void skip_ud2(int signal, siginfo_t *info, ucontext_t *context) {
#ifdef __i386__
  context->uc_mcontext.gregs[REG_EIP] += 2;
#else
  context->uc_mcontext.gregs[REG_RIP] += 2;
#endif
}

static void faults(void) {
  static char stack[1 << 16];
  volatile int zero = 0, seven = 7;
  CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0) == 0);
  handle(SIGSEGV, leave, SA_SIGINFO | SA_ONSTACK), handle(SIGFPE, leave, SA_SIGINFO);
  if (!sigsetjmp(escape, 1))
    *(volatile int *)(intptr_t)(zero + 24) = 1;
  CHECK(last.si_signo == SIGSEGV && last.si_addr == (void *)24 && last.si_code == SEGV_MAPERR);
  if (!sigsetjmp(escape, 1))
    zero = seven / zero;
  CHECK(last.si_signo == SIGFPE && last.si_code == FPE_INTDIV);
  if (!sigsetjmp(escape, 1))
    recurse(0);
  CHECK(last.si_signo == SIGSEGV);
  handle(SIGILL, skip_ud2, SA_SIGINFO);
  __asm__ volatile("ud2");
}

static void posix_timers(void) {
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR2, .sigev_value = {5}};
  handle(SIGUSR2, note, SA_SIGINFO);
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  double start = seconds();
  count = 0;
  CHECK(timer_settime(timer, 0, &(struct itimerspec){{0, 2000000}, {0, 2000000}}, 0) == 0);
  while (count < 3)
    pause();
  CHECK(timer_delete(timer) == 0 && last.si_value.sival_int == 5 && seconds() - start >= 0.006);
}

int main(void) {
  RUN(masks_and_queues);
  RUN(state_survives_a_handler);
  RUN(interrupted_calls);
  RUN(faults);
  RUN(posix_timers);
}
