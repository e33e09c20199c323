# What `cmake --install` lays down, and so what the packages hold. The units name /usr/bin/podmend, hence the prefix.
if(CMAKE_INSTALL_PREFIX_INITIALIZED_TO_DEFAULT)
    set(CMAKE_INSTALL_PREFIX /usr CACHE PATH "Where to install" FORCE)
endif()
set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

install(TARGETS podmend RUNTIME DESTINATION bin)
install(FILES systemd/podmend.service systemd/podmend.slice systemd/podmend-release.path systemd/podmend-release.service
        DESTINATION lib/systemd/system)
install(FILES systemd/kubelet.service.d/podmend.conf DESTINATION lib/systemd/system/kubelet.service.d)
install(PROGRAMS packaging/lifecycle DESTINATION libexec/podmend)
install(FILES systemd/podmend.catalog DESTINATION lib/systemd/catalog)
install(FILES packaging/podmend.bash DESTINATION share/bash-completion/completions RENAME podmend)
install(FILES packaging/alerts.yml packaging/dashboard.json packaging/shared-state.yaml DESTINATION share/podmend)
install(DIRECTORY systemd/presets DESTINATION share/podmend)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md SECURITY.md DESTINATION share/doc/podmend)
install(FILES LICENSE DESTINATION share/doc/podmend RENAME copyright)
install(DIRECTORY docs DESTINATION share/doc/podmend FILES_MATCHING PATTERN "*.md")
install(FILES examples/opensandbox-pool.yaml DESTINATION share/doc/podmend/examples)

install(FILES docs/podmend.8 DESTINATION share/man/man8)
install(FILES docs/podmend.conf.5 DESTINATION share/man/man5)
install(CODE [[
    set(man "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/share/man")
    execute_process(COMMAND gzip -9nf "${man}/man8/podmend.8" "${man}/man5/podmend.conf.5" COMMAND_ERROR_IS_FATAL ANY)
]])

# Installing again must not undo the operator's edits.
install(DIRECTORY DESTINATION /etc/podmend/podmend.conf.d)
install(CODE "
    if(NOT EXISTS \"\$ENV{DESTDIR}/etc/podmend/podmend.conf\")
        file(INSTALL \"${PROJECT_SOURCE_DIR}/systemd/podmend.conf\" DESTINATION /etc/podmend TYPE FILE)
    endif()
")
