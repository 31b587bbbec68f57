#include <work.h>

int main() { return work_digits(11) == 24 * 12 ? 0 : 1; }
