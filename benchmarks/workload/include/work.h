#pragma once

// The number of digits in the first `count` numbers, added up once by each part of the library.
long work_digits(int count);
