<?php
// For each number read, computes that Fibonacci number and prints the seconds that it took.
function fib(int $n): int {
    return $n < 2 ? $n : fib($n - 1) + fib($n - 2);
}

echo "ready\n";
while ($line = fgets(STDIN)) {
    $start = hrtime(true);
    fib((int)$line);
    echo (hrtime(true) - $start) / 1e9, "\n";
}
