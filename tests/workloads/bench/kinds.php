<?php
// Answers "KIND TIMES" by running that kind of work so many times, about a millisecond each.
function fib(int $n): int {
    return $n < 2 ? $n : fib($n - 1) + fib($n - 2);
}

function calls() {
    fib(21);
}

function arithmetic() {
    for ($x = 0.5, $i = 0; $i < 40000; $i++)
        $x = 3.7 * $x * (1 - $x) + $i % 2 * 1e-9;
    return $x;
}

function tables() {
    for ($seen = [], $i = 0; $i < 10000; $i++) {
        $key = "k" . $i % 500;
        $seen[$key] = ($seen[$key] ?? 0) + strlen(strtoupper($key));
    }
}

echo "ready\n";
while ($line = fgets(STDIN)) {
    [$kind, $times] = explode(" ", trim($line));
    while ($times--)
        $kind();
    echo "done\n";
}
