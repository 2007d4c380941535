matrix-builds: $(B)/matrix/php-8.4-zts/bin/php debian-12-php

$(B)/matrix/php-8.4-zts/bin/php:
	tests/vms/php/build-zts $(B)/matrix/php-8.4-zts

# In a root of their own: installing these packages would start their servers.
.PHONY: debian-12-php
debian-12-php:
	scripts/debian-root $(B)/matrix/debian-12-php bookworm base-passwd coreutils php8.2-fpm \
		php8.2-opcache libapache2-mod-php8.2
