<?php
stay('include');
