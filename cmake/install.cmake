# What `cmake --install` lays down, and the Debian package. The units name /usr/bin/podmend, hence the prefix.
if(CMAKE_INSTALL_PREFIX_INITIALIZED_TO_DEFAULT)
    set(CMAKE_INSTALL_PREFIX /usr CACHE PATH "Where to install" FORCE)
endif()

install(TARGETS podmend RUNTIME DESTINATION bin)
install(DIRECTORY systemd/ DESTINATION lib/systemd/system
        FILES_MATCHING PATTERN "*.service" PATTERN "*.path" PATTERN "*.timer" REGEX "\\.d/[^/]*\\.conf$"
        PATTERN presets EXCLUDE PATTERN debian EXCLUDE)
