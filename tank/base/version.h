// The program's version. Stored formats have their own.
#pragma once

#define TANK_VERSION "1.2.0"
