<?php
// exits.php calm|stormy: warms the JIT up, then runs code that keeps to its traces or leaves them.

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

// Callbacks from builtins make exits happen while the JIT records another trace.
function rank_tokens(string $source) {
    $counts = [];
    foreach (token_get_all($source) as $token) {
        $text = is_array($token) ? $token[1] : $token;
        $counts[$text] = ($counts[$text] ?? 0) + 1;
        $pairs = array_map(fn($key, $count) => ["$key", $count], array_keys($counts), $counts);
        usort($pairs, 'order');
    }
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
}
await("done");
