<?php
// Calls and leaves functions in every way that the engine has. Each counts its own calls, and the
// counts are printed with the time that `pause` and `work` took.

function count_call(string $name) { $GLOBALS['counts'][$name] = ($GLOBALS['counts'][$name] ?? 0) + 1; }

function fib($n) { count_call('fib'); return $n < 2 ? $n : fib($n - 1) + fib($n - 2); }
function early() { count_call('early'); declared_later(); }
function declared_later() { count_call('declared_later'); }
function &by_reference(array &$list) { count_call('by_reference'); return $list; }
function callback($x) { count_call('callback'); return $x; }
function thrower($n) { count_call('thrower'); $n ? thrower($n - 1) : throw new Exception; }
function catcher() {
    count_call('catcher');
    try { array_map('thrower', [3]); } catch (Exception) {} finally { after(); }
}
function after() { count_call('after'); }
function numbers() { for ($i = 0; $i < 4; $i++) { in_generator(); yield $i; } }
function in_generator() { count_call('in_generator'); }

class Cart {
    function __construct() { count_call('Cart::__construct'); }
    function __destruct() { count_call('Cart::__destruct'); }
    function __get($name) { count_call('Cart::__get'); }
    function __call($name, $arguments) { count_call('Cart::__call'); }
    static function __callStatic($name, $arguments) { count_call('Cart::__callStatic'); }
    function total() { count_call('Cart::total'); }
}

function in_fiber() {
    count_call('in_fiber');
    for ($i = 0; $i < 5; $i++) { usleep(4000); Fiber::suspend(); }
}
function driver() {
    count_call('driver');
    $fiber = new Fiber('in_fiber');
    for ($fiber->start(); !$fiber->isTerminated(); $fiber->resume()) { pause(); }
}
function pause() {
    count_call('pause');
    $start = hrtime(true);
    usleep(20000);
    $GLOBALS['paused_ns'] += hrtime(true) - $start;
}

function work() {
    count_call('work');
    fib(10);
    for ($list = [1, 2, 3], $i = 0; $i < 7; $i++) {
        early();
        by_reference($list);
        array_map('callback', $list);
        catcher();
        foreach (numbers() as $_) {}
        $cart = new Cart;
        [$cart->total(), $cart->size, $cart->missing(), Cart::absent(), array_map([$cart, 'gone'], [1])];
    }
    driver();
}

$paused_ns = 0;
echo "ready\n";
fgets(STDIN);
$start = hrtime(true);
work();
echo json_encode(['counts' => $counts, 'paused_ns' => $paused_ns, 'work_ns' => hrtime(true) - $start]), "\n";
fgets(STDIN);
