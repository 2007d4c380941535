<?php
// For FPM: a request calls `handle` once, leaves its trace a few times, and is answered with the
// worker's PID.

function handle(array $values) {
    $sum = 0;
    foreach ($values as $value) {
        $sum += $value;
    }
    return $sum;
}

handle([...range(1, 200), 0.5]);
echo getmypid();
