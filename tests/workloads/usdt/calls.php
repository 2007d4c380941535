<?php
function fib($n) { return $n < 2 ? $n : fib($n - 1) + fib($n - 2); }
class Cart {
    function total($n) { throw new Exception("no"); }
}

echo "ready\n";
fgets(STDIN);
for ($i = 0; $i < 50; $i++) {
    try { (new Cart)->total($i); } catch (Exception $e) {}
}
echo fib(10), "\n";
fgets(STDIN);
