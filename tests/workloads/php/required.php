<?php
namespace Shop;

(function () { \stay('namespace'); })();
