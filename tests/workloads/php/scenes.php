<?php
// scenes.php SCENE [SECONDS]: runs one scene for that much CPU time, and prints its own figures.
// Tests find lines by their "@" comments.

function cpu(): float {
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']
        + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
}

function spin(int $n): int {
    for ($x = $i = 0; $i < $n; $i++) { $x = ($x * 31 + $i) & 0xffff; } // @spin
    return $x;
}

function timed(array $parts, float $until): array {
    $spent = array_fill_keys(array_keys($parts), 0.0);
    while (($before = cpu()) < $until) {
        foreach ($parts as $name => $part) {
            $part();
            $spent[$name] += ($after = cpu()) - $before;
            $before = $after;
        }
    }
    return $spent;
}

function repeat(callable $part, float $until): array {
    while (cpu() < $until) {
        $part();
    }
    return [];
}

class Cart {
    function total() {
        spin(mt_rand(1, 300000)); // @total
    }
    static function tax() {
        spin(mt_rand(1, 700000));
    }
}

function hashing(string $text) {
    md5($text); // @md5
}

function scene_shares(float $until): array {
    $text = str_repeat('x', 400000);
    return timed(['Cart::total' => fn() => (new Cart)->total(), 'Cart::tax' => fn() => Cart::tax(),
                  'hashing' => fn() => hashing($text)], $until);
}

// Nothing in these loops makes PHP save its opline: only the register tells them apart.
function scene_lines(float $until): array {
    $spent = ['first' => 0.0, 'second' => 0.0];
    while (($start = cpu()) < $until) {
        for ($i = mt_rand(1, 300000); $i > 0; $i--) { $x = $i + 1; } // @first
        $middle = cpu();
        for ($i = mt_rand(1, 700000); $i > 0; $i--) { $x = $i ^ 5; } // @second
        $spent['first'] += $middle - $start;
        $spent['second'] += cpu() - $middle;
    }
    return $spent;
}

function comparing(string $a, string $b) {
    for ($i = 0; $i < 200; $i++) { $same = $a === $b; }
}

function scene_opcodes(float $until): array {
    [$a, $b, $text] = [str_repeat('x', 200000), str_repeat('x', 200000), str_repeat('y', 900000)];
    return timed(['comparing' => fn() => comparing($a, $b), 'hashing' => fn() => hashing($text)],
                 $until);
}

function a3($n) { return $n + 1; }
function a2($n) { return a3($n) + 1; }
function a1($n) { return a2($n) + 1; }
function b3($n) { return $n + 2; }
function b2($n) { return b3($n) + 2; }
function b1($n) { return b2($n) + 2; }

function chains() {
    for ($i = 0; $i < 20000; $i++) { a1($i); b1($i); }
}

function scene_chains(float $until): array {
    return repeat('chains', $until);
}

function inner() {
    while (true) { yield spin(20000); }
}
function middle($source) {
    yield from $source; // @middle
    echo "never\n";
}
function outer($source) {
    yield from middle($source); // @outer
    echo "never\n";
}
function rival($source) {
    yield from $source;
}
function in_fiber() {
    while (true) { spin(20000); Fiber::suspend(); }
}
function resumer($fiber) { $fiber->resume(); }
function consumer($generator) { $generator->next(); }
function thrower() { spin(20000); throw new Exception(); }
function catcher() {
    try { array_map('thrower', [1]); } catch (Exception) {}
}

function scene_coroutines(float $until): array {
    $shared = inner();
    $generators = [outer(inner()), outer($shared), rival($shared)];
    $fiber = new Fiber('in_fiber');
    $fiber->start();
    while (cpu() < $until) {
        foreach ($generators as $generator) { consumer($generator); }
        resumer($fiber);
        catcher();
    }
    return [];
}

function counter() {
    while (true) { yield 1; }
}
function idle_fiber() {
    while (true) { Fiber::suspend(); }
}

function scene_switches(float $until): array {
    $fiber = new Fiber('idle_fiber');
    $fiber->start();
    while (cpu() < $until) {
        $generator = outer(counter());
        for ($i = 0; $i < 100; $i++) { consumer($generator); resumer($fiber); }
    }
    return [];
}

function scene_names(float $until): array {
    $names = ["caf\xe9", "caf\u{e9}", "\u{441}\u{447}\u{451}\u{442}", "f\u{1f600}", "s\xed\xa0\x80"];
    foreach ($names as $name) { eval("function $name() { spin(50000); }"); }
    $anonymous = new class { function run() { spin(50000); } };
    while (cpu() < $until) {
        foreach ($names as $name) { $name(); }
        $anonymous->run();
    }
    return [];
}

// Each piece of code is freed before the next is compiled, at the same addresses.
function made_left() { eval('spin(30000);'); } // @left
function made_right() { eval('spin(30000);'); } // @right

function scene_eval(float $until): array {
    while (cpu() < $until) { made_left(); made_right(); }
    return [];
}

function descend(int $depth) {
    $depth ? descend($depth - 1) : spin(500000);
}

function scene_deep(float $until): array {
    return repeat(fn() => descend(400), $until);
}

// Since PHP 8.4 in_array() is called without a frame, and array_search() still with one.
function has(array $list) { return in_array(-1, $list); } // @in_array
function where(array $list) { return array_search(-1, $list); }

function scene_frameless(float $until): array {
    // A turn lasts many ticks: one of about a tick would fall into step with the sampler.
    $lists = array_fill(0, 10, range(1, 300000));
    return timed(['in_array' => fn() => array_map('has', $lists),
                  'array_search' => fn() => array_map('where', $lists)], $until);
}

echo "ready\n";
fgets(STDIN);
echo json_encode("scene_$argv[1]"(cpu() + ($argv[2] ?? 1))), "\n"; // @main
fgets(STDIN);
