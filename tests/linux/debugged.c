// A program for gdb to stop in.
#include "check.h"

int total = 1;

void *work(void *argument) {
  int amount = (intptr_t)argument;
  total += amount;
  return 0;
}

int twice(int value) { return 2 * value; }

int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, work, (void *)20);
  pthread_join(thread, 0);
  printf("total %d\n", total);
  return 3;
}
