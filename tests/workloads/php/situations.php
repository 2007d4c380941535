<?php
// Stays in one situation after another. In each it prints the stack that PHP itself reports, as
// JSON, and calls a builtin. That is fgets(), which waits for a line, unless the file that includes
// this one has defined STAY and its ARGUMENTS.

defined('STAY') || define('STAY', 'fgets') && define('ARGUMENTS', [STDIN]);

// A backtrace pairs each function with the place that it was called from. This function stands in
// for the builtin that is called next, on the same line. The name of an anonymous class goes on
// after a NUL, with its place and a serial number.
function report(string $situation) {
    $stack = [];
    $place = [];
    foreach (debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS) as $call) {
        $name = isset($call['class']) ? "$call[class]::$call[function]" : $call['function'];
        $name = preg_replace('/\0.*?:\d+\$[0-9a-f]+/', '', $name);
        $stack[] = [$stack ? $name : STAY, $place['file'] ?? null, $place['line'] ?? null];
        $place = $call;
    }
    $stack[] = ['{main}', $place['file'], $place['line']];
    echo json_encode(['name' => $situation, 'stack' => $stack]) . "\n";
}

function stay(string $situation) {
    report($situation); (STAY)(...ARGUMENTS);
}

trait Priced {
    static function price() { stay('trait'); }
}

class Cart {
    use Priced;

    function total() { array_map('stay', ['callback']); }
    function later() { return function () { (fn() => stay('closures'))(); }; }
    function __call($name, $arguments) { stay('magic'); }
    function __toString() { stay($GLOBALS['converting']); return 'cart'; }
    static function make() { (new Cart)->total(); }
}

class Doomed {
    function __construct(public string $situation) {}
    function __destruct() { stay($this->situation); }
}

function inner() { yield stay('generators'); }
function middle() { yield from inner(); }
function outer() { yield from middle(); }

function in_fiber() { stay('fiber'); }

function descend(int $depth) { $depth ? descend($depth - 1) : stay('deep'); }

function fail() { throw new Exception; }
function unwinding() {
    $doomed = new Doomed('unwinding');
    fail();
}
function with_temporary() {
    return [new Doomed('temporary'),
            fail()];
}

// Since PHP 8.4 these builtins are called without a frame.
function frameless() {
    $GLOBALS['converting'] = 'frameless, 2 arguments';
    in_array('x', [new Cart]);
    $GLOBALS['converting'] = 'frameless, 3 arguments';
    str_replace('a', [new Cart][0], 'abc');
    in_array($GLOBALS['converting'] . '!', [null, [new Doomed('frameless, freeing')]]);
}

Cart::make();
Cart::price();
(new Cart)->later()();
(new Cart)->missing();
(new class { function run() { (fn() => stay('anonymous class'))(); } })->run();
outer()->current();
(new Fiber('in_fiber'))->start();
try { unwinding(); } catch (Exception) {}
try { with_temporary(); } catch (Exception) {}
frameless();
eval('stay("eval");');
include __DIR__ . '/included.php';
require_once __DIR__ . '/required.php';
descend(200);
