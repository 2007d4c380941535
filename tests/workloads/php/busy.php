<?php
// Burns some milliseconds in each situation. On the command line it waits for a line before and
// after; as a page it can instead leave traces of the JIT.

const STAY = 'hash_pbkdf2';
const ARGUMENTS = ['sha512', 'word', 'salt', 12000];

function add_up(array $values) {
    $sum = 0;
    foreach ($values as $value) { $sum += $value; }
}

if (isset($_GET['exits'])) {
    add_up(range(1, 1000));
    add_up([1, 2, 0.5, 3, '4', 5, PHP_INT_MAX]);
    return;
}
if (PHP_SAPI == 'cli') { echo "ready\n"; fgets(STDIN); }
require __DIR__ . '/situations.php';
echo "done\n";
if (PHP_SAPI == 'cli') { fgets(STDIN); }
