<?php
// Each loop is compiled for one type, and then meets others.
class Square { public $side = 2; function area() { return 4; } }
class Circle { function area() { return 3; } }

function total($values) {
    $sum = 0;
    foreach ($values as $value) $sum = $sum + $value; // @add
    return $sum;
}

function measure($shapes) {
    foreach ($shapes as $shape) $shape->area(); // @measure
}

for ($i = 0; $i < 200; $i++) [total(range(1, 100)), measure(array_fill(0, 100, new Square))];
echo "ready\n";
fgets(STDIN);
for ($i = 0; $i < 30; $i++) total([1, 2, 3, 2.5]);
for ($i = 0; $i < 10; $i++) total([1, 2, 3, "4"]);
for ($i = 0; $i < 20; $i++) measure([new Square, new Square, new Circle]);
echo "done\n";
fgets(STDIN);
