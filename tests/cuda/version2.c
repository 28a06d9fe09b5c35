// Speaks Multi2Sim's protocol with no library. The arguments are a cubin of examples/vector_add.cu, and the door.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

enum {
  INIT = 1,
  MEM_ALLOC,
  MEM_WRITE,
  MEM_READ,
  LAUNCH,
  MEM_GET_INFO,
  MODULE_LOAD,
  GET_FUNCTION,
  MEM_FREE,
  GRID_FINISH
};

static int kepler = -1;

static int call(unsigned code, const uintptr_t *words) {
  if (kepler >= 0)
    return ioctl(kepler, code, words);
  long result = 328;
  __asm__ volatile("int $0x80" : "+a"(result) : "b"(code), "c"(words) : "memory");
  return result;
}

#define CALL(code, ...) call(code, (uintptr_t[12]){__VA_ARGS__})
#define AT(pointer) ((uintptr_t)(pointer))

int main(int argc, char **argv) {
  if (argc > 2 && strcmp(argv[2], "ioctl") == 0)
    kepler = open("/dev/kepler", O_RDWR);
  int version[2], count = 3, garbage = 0x7777;
  float numbers[] = {1, 2, 3};
  int failures = CALL(INIT, AT(version));
  uintptr_t device = CALL(MEM_ALLOC, sizeof numbers);
  void *parameters[] = {&device, &device, &device, &count};
  failures |= CALL(MEM_WRITE, device, AT(numbers), sizeof numbers);
  failures |= CALL(MODULE_LOAD, AT(argv[1]));
  failures |= CALL(GET_FUNCTION, 0, AT("vector_add"));
  failures |= CALL(LAUNCH, garbage, AT("vector_add"), 1, 1, 1, 32, 1, 1, 0, garbage, AT(parameters), garbage);
  failures |= CALL(GRID_FINISH, 0);
  failures |= CALL(MEM_READ, AT(numbers), device, sizeof numbers);
  failures |= CALL(MEM_FREE, device);
  printf("version %d.%d: %g %g %g, failures %d\n", version[0], version[1], numbers[0], numbers[1], numbers[2],
         failures);
  printf("unknown code %d, bad pointer %d\n", CALL(4000, 0), CALL(MEM_READ, 16, device, 4));
  return 0;
}
