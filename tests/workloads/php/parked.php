<?php
// Stops in one situation after another. In each it prints the stack that PHP itself reports, as
// JSON, and waits for a line.

// A backtrace pairs each function with the place that it was called from. This function stands in
// for the builtin that is called next, on the same line.
function report(string $scene, string $builtin) {
    $stack = [];
    $place = [];
    foreach (debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS) as $call) {
        $name = isset($call['class']) ? "$call[class]::$call[function]" : $call['function'];
        $stack[] = [$stack ? $name : $builtin, $place['file'] ?? null, $place['line'] ?? null];
        $place = $call;
    }
    $stack[] = ['{main}', $place['file'], $place['line']];
    echo json_encode(['name' => $scene, 'stack' => $stack]), "\n";
}

function park(string $scene) {
    report($scene, 'fgets'); fgets(STDIN);
}

class Cart {
    function total() { array_map('park', ['callback']); }
    static function make() { (new Cart)->total(); }
}

function inner() { yield park('generators'); }
function middle() { yield from inner(); }
function outer() { yield from middle(); }

function in_fiber() { park('fiber'); }

function descend(int $depth) { $depth ? descend($depth - 1) : park('deep'); }

Cart::make();
outer()->current();
(new Fiber('in_fiber'))->start();
descend(300);
