<?php
// Each line on stdin is a number of side exits, from an addition that meets a float.
function add($a, $b) {
    return $a + $b;
}

function storm(int $count, $amount) {
    for ($i = 0; $i < $count; $i++) {
        add($i, $amount);
    }
}

storm(10000, 1);
echo "ready\n";
while ($line = fgets(STDIN)) {
    storm((int)$line, 0.5);
    echo "done\n";
}
