<?php
// exits.php calm|stormy|interrupted: warms the JIT up, then runs code that keeps to its traces or
// leaves them.

class Shape {
    function scale($values) {
        $sum = 0;
        foreach ($values as $value) {
            $sum += $value * 2;
        }
        return $sum;
    }
}

function branchy(int $n, int $rare) {
    for ($x = $i = 0; $i < $n; $i++) {
        if ($i % 50 == $rare) {
            $x -= 3;
        }
        $x += $i;
    }
    return $x;
}

function order($a, $b) {
    return $a[1] == $b[1] ? strcmp($a[0], $b[0]) : $b[1] <=> $a[1];
}

function rank_tokens(string $source) {
    $counts = [];
    foreach (token_get_all($source) as $token) {
        $text = is_array($token) ? $token[1] : $token;
        $counts[$text] = ($counts[$text] ?? 0) + 1;
        $pairs = array_map(fn($key, $count) => ["$key", $count], array_keys($counts), $counts);
        usort($pairs, 'order');
    }
}

function interrupt_loop() {
    pcntl_async_signals(true);
    pcntl_signal(SIGUSR1, fn() => $GLOBALS['signals']++);
    $GLOBALS['signals'] = 0;
    $sender = proc_open(['sh', '-c', 'while sleep 0.01; do kill -USR1 $PPID || exit; done'], [], $_);
    while ($GLOBALS['signals'] < 30) {
        branchy(1000000, 99); // its variables are in registers, which only an exit puts back
    }
    proc_terminate($sender);
    proc_close($sender);
}

function await(string $line) {
    echo $line, "\n";
    fgets(STDIN);
}

$shape = new Shape;
for ($i = 0; $i < 200; $i++) {
    branchy(300, 99);
    $shape->scale(range(1, 100));
}
fwrite(STDERR, "window\n");
await("ready");
branchy(100000, 99);
if ($argv[1] == 'stormy') {
    branchy(1000, 7);
    $shape->scale([1, 2.5, 3, "4", 5, 6.5, PHP_INT_MAX, 8]);
    rank_tokens(file_get_contents(__FILE__));
} elseif ($argv[1] == 'interrupted') {
    interrupt_loop();
}
await("done");
